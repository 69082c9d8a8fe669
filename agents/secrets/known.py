"""The secrets of one mission's directory. What is known of them stays on this host, in the mission's own folder."""

import json
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from missionlog.agents.environment.output import MIN_SECRET_CHARS
from missionlog.agents.files import git
from missionlog.agents.secrets import names
from missionlog.agents.secrets.stand_ins import HIDDEN, SecretValue, StandIn, is_key_file, looks_random, stand_in_for

MAX_EXAMINED_BYTES = 2**18  # of a file whose name gives no cause
MAX_SECRET_BYTES = 128 * 2**20
_SEAL = b"missionlog keeps this version on its host, as it holds secrets: "
SEAL_BYTES = len(_SEAL) + 33


class _Found(NamedTuple):
    """One content of one file."""

    path: str
    kind: names.Kind | None  # None where it only repeats another file's value
    sha256: str
    size: int
    seal: str  # random, as a weak password could be guessed from a hash
    values: list[SecretValue]


class Secrets:
    """Every method blocks. Threads and processes may share the folder. Paths are relative to `directory`.

    `opened` is the mission's `sandbox.read`.
    """

    def __init__(self, contents: Path, directory: Path, opened: Sequence[str] = ()) -> None:
        self.contents, self.directory, self.opened = contents, directory, opened
        self.folder = contents.with_name("secrets")
        self._list = self.folder / "found.jsonl"
        self._read_bytes = 0
        self._found: list[_Found] = []
        self._telling: set[bytes] = set()  # the values that are secret wherever they turn up

    def may_be_in(self, path: str, size: int) -> bool:
        """Whether the file's content has to be looked at."""
        return size <= MAX_EXAMINED_BYTES or (size <= MAX_SECRET_BYTES and names.kind_of(path) is not None)

    def is_opened(self, path: str) -> bool:
        place = Path(os.path.normpath(self.directory / path))
        return any(place.is_relative_to(opened) for opened in self._opened_places)

    def stand_in(self, path: str, content: bytes) -> StandIn | None:
        """None if agents may see this file of the person's as it is."""
        self._catch_up()
        earlier = next((found.kind for found in self._found if found.path == path), None)  # a link may lead to it
        kind = names.kind_of(path) or earlier or ("key" if is_key_file(content) else None)
        twin = self._twin_of(content)
        if not (kind or twin or self._values_in(content)):
            return None
        if (self.contents / sha256(content).hexdigest()).exists():
            return None  # what is on the record already is an agent's own work, or was given to it
        stand_in = self._made(path, kind or (twin and twin.kind), content)
        if stand_in and (kind in (None, "suspect") or names.is_for_tests(path)) and path in self._tracked:
            return self._without_values(content) if self.repeats_value(path, content) else None
        return stand_in

    def note(self, path: str, content: bytes) -> str | None:
        """Remembers the file if it holds secrets, and then gives the seal of that content."""
        stand_in = self.stand_in(path, content)
        kind = names.kind_of(path) or ("key" if stand_in and is_key_file(content) else None)
        return self._add(path, kind, content, stand_in.values) if stand_in else None

    def learn(self, path: str) -> bool:
        """Ahead of the other files, so that a copy of this one is known under any name. Says if it holds secrets."""
        kind = names.kind_of(path)
        content = read_regular(self.directory / path) if kind else None
        if not (content and (stand_in := self.stand_in(path, content))):
            return False
        real = Path(os.path.realpath(self.directory / path))
        target = str(real.relative_to(self.directory)) if real.is_relative_to(self.directory) else path
        self._add(target, kind, content, stand_in.values)
        return True

    def learn_opened(self) -> None:
        """Files that are opened outside the directory are masked too."""
        for opened in self._opened_places:
            inside = opened.glob("*") if os.path.isdir(opened) else ()
            for place in () if opened.is_relative_to(self.directory) else (opened, *inside):
                self.learn(str(place))

    def masked_values(self) -> dict[str, str]:
        """Each text to mask, with its name. A common word may be in any source, so it is masked only in its line."""
        self._catch_up()
        masked: dict[str, str] = {}
        for found in reversed(self._found):
            is_opened = bool(self.opened) and self.is_opened(found.path)
            for each in found.values:
                is_enough = each.value.encode() in self._telling or (is_opened and len(each.value) >= MIN_SECRET_CHARS)
                masked[each.value if is_enough else each.line] = each.name
        return masked

    def repeats_value(self, path: str, content: bytes) -> bool:
        """Whether it has a secret value that git does not hold at this path already."""
        values, committed = self._values_in(content), b""
        if values and path in self._tracked:
            with suppress(git.GitError):
                committed = git.run(self.directory, "cat-file", "blob", f":./{path}")
        return any(value not in committed for value in values)

    def is_from_secret(self, path: str, content: bytes) -> bool:
        """For a file that an agent made: whether it is a copy of a stand-in, or has a value that was opened to it."""
        if HIDDEN.encode() in content and names.kind_of(path):
            return True
        self._catch_up()
        return bool(self.opened and (self._twin_of(content) or self.repeats_value(path, content)))

    def sealed(self, path: str, content: bytes) -> bytes:
        """What to record for this content. A secret one is kept here, and a line that names it is recorded."""
        if not (seal := self.note(path, content)):
            return content
        self.keep(seal, content)
        return _SEAL + f"{seal}\n".encode()

    def unsealed(self, recorded: bytes) -> bytes | None:
        """The content that a recorded line names, if this host has it."""
        self._catch_up()
        seal = recorded.removeprefix(_SEAL).strip().decode(errors="replace")
        return read_regular(self.folder / seal) if any(found.seal == seal for found in self._found) else None

    def keep(self, name: str, content: bytes) -> Path:
        place = self.folder / name
        if not place.exists():
            self.folder.mkdir(mode=0o700, exist_ok=True)
            with open(self.folder / f"partial-{uuid4().hex}", "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file)  # it may be the only copy that is left
            os.replace(file.name, place)
        return place

    def _made(self, path: str, kind: names.Kind | None, content: bytes) -> StandIn | None:
        stand_in = stand_in_for(content, kind, self._example_values(path, kind)) if kind else None
        if not stand_in and is_key_file(content):
            stand_in = stand_in_for(content, "key")
        if not stand_in:
            return self._without_values(content) if self._values_in(content) else None
        return StandIn(self._without_values(stand_in.content).content, stand_in.values)

    def _example_values(self, path: str, kind: names.Kind) -> set[str]:
        """What `.env.example` has too is no secret, and the project's tests may need it."""
        places = [(self.directory / path).with_name(f".env.{word}") for word in names.EXAMPLES]
        contents = [read_regular(place) for place in places if kind == "variables" and not place.is_symlink()]
        examples = [stand_in_for(content, kind) for content in contents if content]
        return {each.value for example in examples if example for each in example.values}

    def _twin_of(self, content: bytes) -> _Found | None:
        alike = (found for found in self._found if found.size == len(content) and found.values)
        return next((found for found in alike if found.sha256 == sha256(content).hexdigest()), None)

    def _values_in(self, content: bytes) -> list[bytes]:
        return [value for value in self._telling if value in content]

    def _without_values(self, content: bytes) -> StandIn:
        for value in sorted(self._values_in(content), key=len, reverse=True):
            content = content.replace(value, HIDDEN.encode())
        return StandIn(content, [])

    def _add(self, path: str, kind: names.Kind | None, content: bytes, values: list[SecretValue]) -> str:
        digest = sha256(content).hexdigest()
        if not any((found.path, found.sha256) == (path, digest) for found in self._found):
            twins = (found.kind for found in self._found if found.sha256 == digest)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            with self._list.open("ab", buffering=0) as file:
                found = _Found(path, kind or next(twins, None), digest, len(content), uuid4().hex, values)
                file.write(
                    f"\n{json.dumps(found)}\n".encode()
                )  # on a line of its own, also after one that is cut short
            self._catch_up()
        return next(found.seal for found in self._found if found.sha256 == digest)

    def _catch_up(self) -> None:
        with suppress(FileNotFoundError):
            if self._list.stat().st_size != self._read_bytes:
                listed = self._list.read_bytes()
                self._found = list(_parsed(listed))
                values = (each for found in self._found for each in found.values)
                self._telling = {each.value.encode() for each in values if _is_telling(each)}
                self._read_bytes = len(listed)

    @cached_property
    def _opened_places(self) -> list[Path]:
        """The whole directory, or a folder above it, opens no secret."""
        places = [Path(os.path.normpath(self.directory / os.path.expanduser(name))) for name in self.opened]
        return [place for place in places if not self.directory.is_relative_to(place)]

    @cached_property
    def _tracked(self) -> set[str]:
        with suppress(git.GitError):
            return set(git.names(git.run(self.directory, "ls-files", "-z", "--recurse-submodules")))
        return set()


def is_seal(recorded: bytes | None) -> bool:
    return recorded is not None and len(recorded) == SEAL_BYTES and recorded.startswith(_SEAL)


def read_regular(place: Path) -> bytes | None:
    """It follows links, and does not wait for a FIFO's writer."""
    with suppress(OSError), open(place, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_SECRET_BYTES:
            return file.read()
    return None


def _is_telling(secret: SecretValue) -> bool:
    return secret.is_certain and (len(secret.value) >= 16 or looks_random(secret.value))


def _parsed(listed: bytes) -> Iterable[_Found]:
    for line in filter(None, listed.split(b"\n")):
        with suppress(ValueError):  # it is being written
            path, kind, digest, size, seal, values = json.loads(line)
            yield _Found(path, kind, digest, size, seal, [SecretValue(*each) for each in values])
