"""Every ecosystem. To add one, write its module and list it here."""

import os
from collections.abc import Mapping
from pathlib import Path

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.common import COMMON
from missionlog.agents.ecosystems.conda import CONDA
from missionlog.agents.ecosystems.go import GO
from missionlog.agents.ecosystems.gradle import GRADLE
from missionlog.agents.ecosystems.java import JAVA
from missionlog.agents.ecosystems.node import NODE
from missionlog.agents.ecosystems.node_managers import NODE_MANAGERS
from missionlog.agents.ecosystems.python import PYTHON
from missionlog.agents.ecosystems.rust import RUST
from missionlog.agents.environment.programs import remove_tree

ECOSYSTEMS = (PYTHON, CONDA, NODE, *NODE_MANAGERS, GO, RUST, JAVA, GRADLE, COMMON)

# Globs of what tools make and later trust. What an agent left there must not reach the copy that a check runs in.
BUILD_OUTPUT = tuple(dict.fromkeys(glob for ecosystem in ECOSYSTEMS for glob in ecosystem.build_output))
DEPENDENCY_FILES = tuple(glob for ecosystem in ECOSYSTEMS for glob in ecosystem.dependency_files)


def installs_into(home: Path, variables: Mapping[str, str]) -> list[Path]:
    return [path.resolve() for ecosystem in ECOSYSTEMS for path in ecosystem.installs_into(home, variables)]


def built_dependencies(directory: Path) -> list[Path]:
    """This blocks."""
    return [
        path
        for folder, names in untrusted.walk(directory)
        for ecosystem in ECOSYSTEMS
        for path in ecosystem.built_dependencies(folder, names)
        if path.is_dir() and not path.is_symlink()
    ]


def remove_stale(directory: Path) -> None:
    """Before each run, remove from a check's copy what could carry a result over from other sources.

    Compiled dependencies stay. This blocks, and raises OSError if something cannot be removed: do not run then.
    """
    root = directory.resolve()
    for folder, names in untrusted.walk(root):
        for path in [path for ecosystem in ECOSYSTEMS for path in ecosystem.stale(folder, names)]:
            if os.path.lexists(path) and path.is_relative_to(root):
                _remove(root, path)


def _remove(root: Path, path: Path) -> None:
    """A link on the way is removed in its place, so that nothing outside is touched."""
    link = next((step for step in reversed([path, *path.parents]) if root in step.parents and step.is_symlink()), None)
    if link or not path.is_dir():
        (link or path).unlink()
    else:
        remove_tree(path)
    if os.path.lexists(path):
        raise PermissionError(f"{path} cannot be removed")
