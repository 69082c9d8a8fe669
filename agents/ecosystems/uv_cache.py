"""Which of the wheels in the user's uv cache a project could install.

uv does not install from a linked folder, so a wheel is linked file by file, and a whole cache would take minutes.
"""

import re
from collections import defaultdict
from pathlib import Path

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.needs import text_at

_NAME_PACKAGES = (
    "{pyproject.toml,uv.lock,setup.py,setup.cfg,tox.ini,noxfile.py,pylock*.toml,*requirements*.{txt,in}}",
    "{,*/}{Makefile,justfile,*.sh}",
    "*/{pyproject.toml,uv.lock,*requirements*.{txt,in}}",
    "{requirements,constraints}{*.txt,/*.{txt,in}}",
)
_ASKED_FOR_BY_BUILDS = "setuptools wheel editables"
_REQUIREMENT = re.compile(r"""(?m)^Requires-Dist: *([\w.-]+)(\[[^\]]*\])?(?:.*\bextra *== *["']([^"']+))?""")


def unwanted_wheels(cache: Path, directory: Path, files: list[str], commands: str) -> set[str]:
    """The folders of those that neither the project's `files` and commands name, nor a wheel that is wanted."""
    wheels: dict[str, list[Path]] = defaultdict(list)
    for metadata in cache.glob("archive-v*/*/*.dist-info/METADATA"):
        wheels[_normal(metadata.parent.name.partition("-")[0])].append(metadata)
    naming = [directory / path for path in files if untrusted.matches(path, _NAME_PACKAGES)]
    texts = [untrusted.text_of(untrusted.content(directory, path)) for path in naming]
    named = _names(" ".join([*texts, commands, _ASKED_FOR_BY_BUILDS]))
    needs = {name: [need for file in found for need in _requirements(file)] for name, found in wheels.items()}
    count = 0
    while count != len(named):  # an extra that one wheel asks for can add to another's needs
        count = len(named)
        for name in named & needs.keys():
            named.update(*(names for names, extra in needs[name] if not extra or extra in named))
    return {str(file.parents[1].relative_to(cache)) for name in wheels.keys() - named for file in wheels[name]}


def _requirements(metadata: Path) -> list[tuple[set[str], str]]:
    """For each, its name with the extras that it asks for, and the extra that it is needed for."""
    return [(_names(name + extras), _normal(extra)) for name, extras, extra in _REQUIREMENT.findall(text_at(metadata))]


def _names(text: str) -> set[str]:
    return {_normal(word) for word in set(re.findall(r"\w[\w.-]*", text))}


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
