"""Copying a mission's directory for its fork."""

import errno
import os
import shutil
import stat
from pathlib import Path

from missionlog.store.errors import raise_if_host_fault


def copy_for_fork(source: Path, target: Path, data: Path) -> None:
    try:
        copy_directory(source, target, skipped=data)
    except OSError as error:
        raise_if_host_fault(error)
        raise


def copy_directory(source: Path, target: Path, skipped: Path) -> None:
    """Links stay links, and pipes, sockets and devices are left out. This blocks.

    Not `shutil.copytree`: a task may be at work in `source`, and a file that it turns into a link between the look
    and the copy would bring a file of the host into the fork.
    """
    for parent, folders, files, descriptor in os.fwalk(source, onerror=_raise_unless_gone):
        copy = target / os.path.relpath(parent, source)
        copy.mkdir(parents=True)
        copy.chmod(stat.S_IMODE(os.fstat(descriptor).st_mode) | stat.S_IRWXU)
        folders[:] = [name for name in folders if Path(parent, name) != skipped]
        for name in (*folders, *files):
            try:
                _copy_entry(name, descriptor, copy / name)
            except OSError as error:
                _raise_unless_gone(error)


def _copy_entry(name: str, folder: int, copy: Path) -> None:
    found = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if stat.S_ISLNK(found.st_mode):
        copy.symlink_to(os.readlink(name, dir_fd=folder))
    # A file named .git ties a worktree to its index and branch, which two directories must not share.
    elif stat.S_ISREG(found.st_mode) and name != ".git":
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with open(descriptor, "rb") as original, copy.open("xb") as new:
            shutil.copyfileobj(original, new)
        copy.chmod(found.st_mode & 0o777)
        os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))  # build tools go by these


def _raise_unless_gone(error: OSError) -> None:
    if error.errno != errno.ENOENT:
        raise error
