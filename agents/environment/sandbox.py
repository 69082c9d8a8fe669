"""The bubblewrap command line that confines a command. It starts from nothing, and opens what is listed."""

import os
import stat
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from missionlog.agents.environment import health, programs, toolchains
from missionlog.agents.environment.caches import Provisions, places_read
from missionlog.agents.environment.toolchains import is_within
from missionlog.agents.tools.confined import Mount, View
from missionlog.domain.mission.spec import Sandbox

# Not /run, /var or /tmp: services keep their sockets there, and a read-only mount does not stop a connection.
_SYSTEM = [Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")]
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent")
_OWN_DIRECTORIES = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/var/tmp")
_REMEDY = "or run without a sandbox (--no-sandbox, or `sandbox: false`)"
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")  # on by default since Ubuntu 24.04
_APPARMOR_REMEDY = """AppArmor keeps it from making a user namespace. Allow that with these commands, {otherwise}:

sudo tee /etc/apparmor.d/missionlog-bwrap <<'END'
abi <abi/4.0>,
include <tunables/global>
profile missionlog-bwrap {program} flags=(unconfined) {{
  userns,
}}
END
sudo apparmor_parser --replace /etc/apparmor.d/missionlog-bwrap"""


@cache
def unavailable() -> str | None:
    """Why no sandbox can start on this machine, and what to do about it."""
    if not _bubblewrap():
        return f"bubblewrap is not installed: install it (Linux only; `apt install bubblewrap`), {_REMEDY}"
    argv = [*start(), *mount_options(dict.fromkeys(_SYSTEM, "--ro-bind")), "/bin/sh", "-c", ":"]
    probe = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if probe.returncode:
        health.must_be_well(())  # or a passing fault would be remembered for as long as the process lives
        if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
            remedy = _APPARMOR_REMEDY.format(program=os.path.realpath(str(_bubblewrap())), otherwise=_REMEDY)
            return f"bubblewrap cannot start ({probe.stderr.strip()}): {remedy}"
        return (
            f"bubblewrap cannot start ({probe.stderr.strip()}): allow unprivileged user namespaces "
            f"(in a container, see its seccomp profile), {_REMEDY}"
        )
    return None


def confine(
    view: View,
    opened: Sandbox,
    data: Path,
    provided: Provisions,
    shared: Sequence[Path] = (),
    read: Sequence[Path] = (),
) -> list[str]:
    """Bubblewrap and its options. `data` is hidden wherever it lies, `shared` is writable, and `read` is not."""
    directory, data, home = view.shown, data.resolve(), Path.home().resolve()
    granted = [*shared, *paths_granted(opened.write, directory)]
    writable = [directory, *(path.resolve() for path in granted)]
    readable = [
        *_SYSTEM,
        *toolchains.needed(os.environ.get("PATH", os.defpath), directory, writable, system=[Path("/usr")]),
        *provided.read,
        *paths_granted(opened.read, directory),
        *([Path("/etc/resolv.conf")] if opened.network is True else []),  # often a link into /run
    ]
    places = {path: "--ro-bind" for path in readable if not is_within(Path(os.path.realpath(path)), writable)}
    places |= {path: "--ro-bind" for path in read if _can_be_shown(path, view, data)}
    places |= {path: "--bind" for path in granted if _can_be_shown(path, view, data)}
    chosen = [path.resolve() for path in (*paths_granted(opened.read, directory), *read)]
    mounts = _that_fit(provided.mounts, places, [*writable, *chosen], data)
    # A command could put a link where such a mount is to go.
    places = {path: kind for path, kind in places.items() if not is_within(path.resolve(), list(mounts))}
    mounts |= {directory / place: mount for place, mount in {**view.mounts, **provided.inside}.items()}
    is_installation = view.origin in programs.installed_in(view.origin)
    binds = {
        **{target: ("--ro-bind", source) for target, source in view.outside.items()},
        directory: ("--ro-bind" if is_installation else "--bind", view.real),
        **{target: ("--bind" if mount.is_writable else "--ro-bind", mount.source) for target, mount in mounts.items()},
    }
    hidden = [data, *private_settings(), *([home] if is_within(home, _SYSTEM) else [])]
    hidden += [path.resolve() for path in provided.hidden if not is_within(path.resolve(), [*writable, *chosen])]
    return [
        *start(),
        *(["--share-net"] if opened.network is True else []),
        *("--dir", str(home)),
        *mount_options(places, hidden, binds, [path for path in provided.mounts if path.resolve() in mounts]),
        *("--chdir", str(directory)),
    ]


def places_shown(opened: Sandbox, directory: Path) -> list[Path]:
    """The real paths that a task can read, beside its working directory."""
    granted = paths_granted([*opened.read, *opened.write], directory)
    tools = toolchains.needed(os.environ.get("PATH", os.defpath), directory, [directory], system=[Path("/usr")])
    return [path.resolve() for path in (*_SYSTEM, *tools, *places_read(), *granted)]


def _that_fit(
    mounts: Mapping[Path, Mount], places: Mapping[Path, str], chosen: Sequence[Path], data: Path
) -> dict[Path, Mount]:
    """By their real paths. What the user has chosen to open stays as it is, and a read-only place gains no folder."""
    shown = [path.resolve() for path in places if os.path.exists(path)]
    return {
        target: mount
        for path, mount in mounts.items()
        for target in [path.resolve()]
        if not is_within(target, [*chosen, data])
        and not any(place.is_relative_to(target) for place in (*chosen, data))
        and (os.path.exists(target) or not is_within(target, shown))
    }


def _can_be_shown(path: Path, view: View, data: Path) -> bool:
    """Inside the working directory the copy is what counts, apart from the data directory's own mount point."""
    if not (real := path.resolve()).is_relative_to(view.shown):
        return True
    return real.is_relative_to(data) and any(data.is_relative_to(view.shown / place) for place in view.mounts)


@cache
def _bubblewrap() -> str | None:
    return programs.find("bwrap")


def start() -> list[str]:
    return [str(_bubblewrap()), *_ISOLATION, *_OWN_DIRECTORIES]


def paths_granted(names: Sequence[str], directory: Path) -> list[Path]:
    """A name that leads into the working directory is dropped, as a command may make a link there at any moment."""
    paths = [Path(os.path.normpath(directory / os.path.expanduser(name))) for name in names]
    inside = [directory.resolve()]
    return [
        path
        for path in paths
        if os.path.exists(path) and not any(is_within(step, inside) for step in (path, *_links_along(path)))
    ]


def mount_options(
    places: dict[Path, str],
    hidden: Sequence[Path] = (),
    binds: Mapping[Path, tuple[str, Path]] = {},
    linked: Sequence[Path] = (),
) -> list[str]:
    """Each place at its real path and each of `binds` at its own, outer ones first, and the links that lead there."""
    present = {path: path.resolve() for path in places if os.path.exists(path)}
    real = {target: (places[path], target) for path, target in present.items()}
    real |= {target: (kind, source) for target, (kind, source) in binds.items() if source not in hidden}
    covered = {target for target, (_, source) in binds.items() if source in hidden}
    steps: dict[Path, list[str]] = {}
    for path in sorted({*real, *covered, *filter(os.path.exists, hidden)}):
        outer = next((steps[parent] for parent in path.parents if parent in steps), ["--tmpfs"])
        shows_host = outer[0] != "--tmpfs" and outer[1] == outer[2]
        if path not in real:
            if shows_host or path in covered:
                steps[path] = ["--ro-bind", os.devnull, str(path)] if path.is_file() else ["--tmpfs", str(path)]
        elif not (shows_host and outer[0] == "--ro-bind" and real[path] == ("--ro-bind", path)):
            steps[path] = [real[path][0], str(real[path][1]), str(path)]
    links = {
        link for path in (*present, *linked) for link in _links_along(path) if not any(map(real.get, link.parents))
    }
    steps |= {link: ["--symlink", os.readlink(link), str(link)] for link in links}
    return [word for step in steps.values() for word in step]


def _links_along(path: Path) -> Iterator[Path]:
    for step in (path, *path.parents):
        if step.is_symlink():
            link = step.parent.resolve() / step.name
            yield link
            yield from _links_along(link.parent / os.readlink(link))


@cache
def private_settings() -> list[Path]:
    """What in /etc is not for everybody. Its owner could read it, and the engine may run as root."""
    private = []
    for parent, folders, files in os.walk("/etc"):
        for name in (*folders, *files):
            path = Path(parent, name)
            if os.path.exists(path) and not path.lstat().st_mode & stat.S_IROTH:
                private.append(path)
        folders[:] = [name for name in folders if Path(parent, name) not in private]
    return private
