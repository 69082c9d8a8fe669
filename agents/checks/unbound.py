"""With no sandbox a check's copy lies at another path, and what names the working directory must be led to the copy."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path


def command_in(copy: Path, origin: Path, command: str) -> str:
    def replaced(found: re.Match[str]) -> str:
        is_quoted = any(command.count(mark, 0, found.start()) % 2 for mark in "'\"")
        return str(copy) if is_quoted else shlex.quote(str(copy))

    return re.sub(rf"(?<![\w./-]){re.escape(str(origin))}(?![\w.-])", replaced, command)


def variables_in(copy: Path, origin: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Python must find the copy before a project that is installed as editable. This blocks."""
    programs = [Path(entry) for entry in variables.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    prefixes = dict.fromkeys([origin / ".venv", origin / "venv", *(entry.parent for entry in programs)])
    folders = [folder for prefix in prefixes for folder in _editable(prefix) if folder.is_relative_to(origin)]
    first = [str(copy / folder.relative_to(origin)) for folder in dict.fromkeys(folders)]
    return {"PYTHONPATH": os.pathsep.join(filter(None, [*first, variables.get("PYTHONPATH")]))} if first else {}


def _editable(prefix: Path) -> Iterator[Path]:
    """A .pth file lists folders to import from, and setuptools' finder maps each package to its own folder."""
    for packages in prefix.glob("lib/python*/site-packages"):
        with suppress(OSError):
            for file in packages.glob("*.pth"):
                yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line[:1] == "/")
            for file in packages.glob("__editable__*_finder.py"):
                mapping = "".join(re.findall(r"(?m)^MAPPING\b.*", file.read_text(errors="replace")))
                yield from (Path(folder).parent for folder in re.findall(r"'(/[^']+)'", mapping))


def links_back(environment: Path, origin: Path) -> bool:
    """Whether a node_modules holds a link to a package of the project, which then is never the copy's. This blocks."""
    packages = (path.resolve() for pattern in ("*", "@*/*") for path in environment.glob(pattern) if path.is_symlink())
    return any(path.is_relative_to(origin) and not path.is_relative_to(environment) for path in packages)
