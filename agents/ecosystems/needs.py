"""The values in which an ecosystem says what its tools need in a sandbox."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

DOWNLOADED = Path("/.missionlog/downloaded")  # where a sandbox shows the user's caches that are not at their own path

# It takes one of the user's programs, a command that calls it, variables and further places to show.
# It gives the command's output, from a sandbox with no network in which nothing that lasts can be written.
Ask = Callable[[Path, str, Mapping[str, str], Sequence[Path]], str]


@dataclass(frozen=True)
class Project:
    """A mission's directory, on the user's machine."""

    home: Path
    variables: Mapping[str, str]  # the engine's own, which may hold secrets
    directory: Path  # where its files lie. A worker may have written them
    files: list[str]  # the paths of those near its top
    commands: str  # the mission's
    read_only: Mapping[PurePosixPath, Path]  # by its path in the directory, where each such part really lies
    is_offline: bool
    proxy_port: int | None = None  # on loopback, for tools that do not read HTTP_PROXY
    is_installing: bool = False  # the sandbox is that of the `setup` command
    uses_everything: bool = False  # for listing all that any project could be shown

    def uses(self, pattern: str) -> bool:
        return self.uses_everything or re.search(pattern, "\n".join([self.commands, *self.files])) is not None

    def place(self, variable: str, default: Path) -> Path:
        named = Path(self.variables.get(variable, ""))
        return named if named.is_absolute() else default

    @property
    def cache_home(self) -> Path:
        return self.place("XDG_CACHE_HOME", self.home / ".cache")


@dataclass(frozen=True)
class Cache:
    """A tool's folder. At its path a sandbox shows one of the mission's own, which is writable.

    With `downloads`, that starts as links to what the user has there. The globs are relative to the folder.
    """

    name: str
    path: Path
    downloads: bool = False
    is_whole: Callable[[str, list[str]], bool] = lambda folder, names: False  # no tool adds to it, so one link will do
    copied: tuple[str, ...] = ()  # files that the tool writes over
    left_out: tuple[str, ...] = ()
    unwanted: Callable[[], Container[str]] = tuple  # further folders to leave out, which take time to find
    fill: Callable[[Path, Ask], None] = lambda folder, ask: None  # gives one with no `downloads` a start
    is_exclusive: bool = False  # tasks that run at the same time cannot share it


def at_depth(depth: int) -> Callable[[str, list[str]], bool]:
    """For `Cache.is_whole`."""
    return lambda folder, names: folder.count("/") + 1 == depth


@dataclass(frozen=True)
class Needs:
    read: Sequence[Path] = ()  # those that do not exist are passed over
    read_at: Mapping[Path, Path] = field(default_factory=dict)  # likewise, by another path that they are shown at
    caches: Sequence[Cache] = ()
    credentials: Sequence[Path] = ()  # hidden, even inside a place that is shown
    settings: Mapping[Path, str] = field(default_factory=dict)  # what is shown in place of the user's own files
    variables: Mapping[str, str] = field(default_factory=dict)
    written_inside: Sequence[PurePosixPath] = ()  # folders that tools make directly in a read-only part of the project


def text_at(path: Path) -> str:
    """Of a file of the user's settings, which may be absent."""
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def without_passwords(text: str) -> str:
    """Each address in it loses its user and password."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
