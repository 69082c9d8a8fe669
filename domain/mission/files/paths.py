"""Paths inside a mission's directory: relative, with `/` between names, and always valid Unicode.

A name on disk is bytes. Each byte that is not UTF-8 is held as one private-use character, so any path can go into JSON.
"""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator

MAX_PATH_BYTES = 4000
MAX_NAME_BYTES = 255
_FIRST_STAND_IN = 0x10FE00
_NEEDS_STAND_IN = re.compile("[\udc80-\udcff\U0010fe80-\U0010feff]")
_TO_SURROGATES = {_FIRST_STAND_IN + byte: 0xDC00 + byte for byte in range(0x80, 0x100)}


def from_bytes(raw: bytes) -> str:
    return _NEEDS_STAND_IN.sub(_stand_ins, raw.decode(errors="surrogateescape"))


def to_bytes(path: str) -> bytes:
    return path.translate(_TO_SURROGATES).encode(errors="surrogateescape")


def _stand_ins(found: re.Match[str]) -> str:
    return "".join(chr(_FIRST_STAND_IN + byte) for byte in found[0].encode(errors="surrogateescape"))


def valid_path(path: str) -> str:
    """The path as given, or a ValueError that names the cause."""
    names, shown = path.split("/"), repr(path[:200])
    if "\0" in path:
        raise ValueError(f"{shown} contains a NUL character")
    if path.startswith("/") or ".." in names:
        raise ValueError(f"{shown} leads out of the directory; give a relative path with no `..`")
    if "" in names or "." in names:
        raise ValueError(f"{shown} is not a plain path such as in/data.csv")
    if any(map(is_git, names)):
        raise ValueError(f"{shown} is in a .git, which is never recorded or changed")
    raw = to_bytes(path)
    if from_bytes(raw) != path:
        raise ValueError(f"{shown} is not valid Unicode")
    if len(raw) > MAX_PATH_BYTES or max(map(len, raw.split(b"/"))) > MAX_NAME_BYTES:
        raise ValueError(f"{shown} is too long: a path may have {MAX_PATH_BYTES} bytes, and a name {MAX_NAME_BYTES}")
    return path


def is_git(name: str) -> bool:
    return name.lower() == ".git"  # some file systems ignore case


def is_bare_repository(holds: Callable[[str], object]) -> bool:
    """Whether git takes a folder for a repository's own data, whatever its name. `holds` answers for a name in it."""
    return bool(holds("HEAD") and (holds("commondir") or (holds("objects") and holds("refs"))))


def split(path: str) -> tuple[str, str]:
    """The folder and the name. The top folder is the empty path."""
    folder, _, name = path.rpartition("/")
    return folder, name


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parents(path: str) -> list[str]:
    """Outermost first, without the top folder."""
    names = path.split("/")
    return ["/".join(names[:count]) for count in range(1, len(names))]


FilePath = Annotated[str, AfterValidator(valid_path)]
