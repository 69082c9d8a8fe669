"""What conda needs in a sandbox."""

import re
import shutil
from pathlib import Path

from missionlog.agents.ecosystems.ecosystem import Ecosystem
from missionlog.agents.ecosystems.needs import Cache, Needs, Project, text_at, without_passwords

# In each environment. `conda-meta/state` holds the variables that were set for it.
_CREDENTIALS = ("pip.conf", ".condarc", "condarc", "condarc.d", ".mambarc", "conda-meta/state")
# These have addresses as they were typed. They cannot be hidden, as conda knows its folders by them.
_LOGS = ("conda-meta/history", "pkgs/urls.txt")


def _needs(project: Project) -> Needs:
    """conda takes packages from several folders, and downloads into the first that it can write."""
    program = Path(project.variables.get("CONDA_EXE") or shutil.which("conda") or "/").resolve()
    bases = [program.parent.parent] if (program.parent.parent / "conda-meta").is_dir() else []
    own = project.home / ".conda"
    prefixes = [*bases, own, project.place("CONDA_PREFIX", own)]
    prefixes += [each for base in (*bases, own) for each in base.glob("envs/*")]
    logs = {prefix / name: text_at(prefix / name) for prefix in prefixes for name in _LOGS}
    cache = Cache("conda", Path("/.missionlog/conda"))
    folders = ",".join(map(str, [cache.path, *(base / "pkgs" for base in (*bases, own))]))
    installs = project.uses(r"\bconda\b")
    return Needs(
        read=[*bases, own / "envs", own / "pkgs"],
        caches=[cache] if installs else (),
        credentials=[prefix / name for prefix in prefixes for name in _CREDENTIALS],
        settings={path: shown for path, text in logs.items() if (shown := _without_tokens(text)) != text},
        variables={"CONDA_PKGS_DIRS": folders, "CONDA_OFFLINE": str(project.is_offline).lower()} if installs else {},
    )


def _without_tokens(text: str) -> str:
    return re.sub(r"(://[^/\s]+)/t/[^/\s]+", r"\1", without_passwords(text))


CONDA = Ecosystem(needs=_needs)
