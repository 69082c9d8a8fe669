"""Whether a look at a file can be counted on to return at once."""

from contextlib import suppress
from pathlib import Path

from cachetools.func import ttl_cache

# The starts of the names of file systems that another machine or program serves, which may never answer.
_SERVED = ("nfs", "cifs", "smb", "fuse.", "fuseblk", "9p", "virtiofs", "ceph", "lustre", "gpfs", "afs", "vboxsf")


@ttl_cache(ttl=10)
def are_all_local() -> bool:
    """Of the whole host, as a link can lead anywhere."""
    with suppress(OSError):
        kinds = [mount.split()[2] for mount in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
        return not any(kind == "fuse" or kind.startswith(_SERVED) for kind in kinds)
    return False
