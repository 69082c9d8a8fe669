"""The programs that the platform runs outside the sandbox, which no worker may be able to replace."""

import shutil
import sys
from pathlib import Path

# Not the engine's own PATH, which often begins with a virtual environment inside the working directory.
SYSTEM_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/run/current-system/sw/bin"
# Links are followed now, as one in a working directory could later be pointed elsewhere.
PYTHON = str(Path(sys.executable).parent.resolve() / Path(sys.executable).name)
_SCRIPTS = Path(__file__).resolve().parent


def find(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def script(name: str, *arguments: str) -> list[str]:
    """One of this package's small programs, which see only the standard library."""
    return [PYTHON, "-I", "-S", str(_SCRIPTS / name), *arguments]


def installed_in(directory: Path) -> list[Path]:
    """The parts of `directory` that hold missionlog's own Python or code."""
    packages = [module for name, module in list(sys.modules.items()) if name.rpartition(".")[0] == "missionlog"]
    files = [Path(package.__file__) for package in packages if package.__file__]
    folders = [path.parent for file in files for path in (file, file.resolve())]  # an editable install is links
    places = {path.resolve() for path in (Path(sys.prefix), Path(sys.base_prefix), *folders)}
    return sorted(place for place in places if place.is_relative_to(directory))
