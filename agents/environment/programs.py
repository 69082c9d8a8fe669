"""The programs and code that the platform runs outside the sandbox, which no worker may be able to replace."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

# Not the engine's own PATH, which often begins with a virtual environment inside the working directory.
SYSTEM_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/run/current-system/sw/bin"
# Links are followed now, as one in a working directory could later be pointed elsewhere.
PYTHON = str(Path(sys.executable).parent.resolve() / Path(sys.executable).name)
SCRIPTS = Path(__file__).resolve().parent


def find(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def script(name: str, *arguments: str) -> list[str]:
    """One of this package's small programs, which see only the standard library."""
    return [PYTHON, "-I", "-S", str(SCRIPTS / name), *arguments]


def remove_tree(path: Path) -> None:
    """One that a command could write to. Python's own ways break on a deep tree, or follow a link to change a mode."""
    with suppress(OSError):  # an empty one is not worth two programs
        path.rmdir()
        return
    script = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
    subprocess.run(["/bin/sh", "-c", script, path.absolute()], env={"PATH": SYSTEM_PATH}, stderr=subprocess.DEVNULL)


def copy_tree(source: Path, target: Path, *, may_link: bool = False) -> None:
    """On Linux, of a folder that no command can change meanwhile. With `may_link` the files may be the very same."""
    script = 'cp -a --reflink=auto "$0/." "$1"'
    script = f'cp -al "$0/." "$1" 2>/dev/null || {{ rm -rf "$1"; {script}; }}' if may_link else script
    argv = ["/bin/sh", "-c", script, str(source.absolute()), str(target.absolute())]
    done = subprocess.run(argv, env={"PATH": SYSTEM_PATH}, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(errno.ENOSPC if "No space left" in done.stderr else errno.EIO, done.stderr.strip()[:500])


def installed_in(directory: Path) -> list[Path]:
    """The parts of `directory` that hold missionlog's own Python or code, or that this Python imports from."""
    return _within(directory, (sys.prefix, sys.base_prefix, *_import_path(), *_own_folders()))


@cache
def _own_folders() -> tuple[str, ...]:
    """In an editable install, the files are links to the source."""
    files = (file for top in sys.modules["missionlog"].__path__ for file in Path(top).glob("*/__init__.py"))
    return tuple(str(file.resolve().parent) for file in files)


def imported_from(directory: Path) -> list[Path]:
    """The parts that this Python imports from, though they are the user's own, such as an editable project."""
    own = _within(directory, (sys.prefix, sys.base_prefix))
    others = [place for place in _within(directory, _import_path()) if not any(map(place.is_relative_to, own))]
    return [place for place in others if not (place / "missionlog").is_dir()]


def _import_path() -> tuple[str, ...]:
    """An empty entry is the current directory. Any other relative one only names an import hook."""
    return tuple(entry or os.getcwd() for entry in sys.path if not entry or os.path.isabs(entry))


def _within(directory: Path, places: tuple[str, ...]) -> list[Path]:
    prefix = os.path.join(directory, "")
    return [Path(real) for real in _real(places) if f"{real}/".startswith(prefix)]


@cache
def _real(places: tuple[str, ...]) -> list[str]:
    return sorted({os.path.realpath(place) for place in places})
