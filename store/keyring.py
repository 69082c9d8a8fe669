"""The keys that encrypt secrets. They are never in the database, so a dump of it gives none away."""

import os
import secrets
import threading
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

PREFIX = "encrypted:"  # no URL or webhook secret that 0.2.0 stored in the clear begins so
KEY_IS_MISSING = (
    "it was encrypted with a key that this process lacks; "
    "the host admin must give every process the same MISSIONLOG_SECRET_KEYS"
)


class Keyring:
    """The first key encrypts, and any decrypts. With none given, they are the lines of a file. All of it blocks."""

    def __init__(self, file: Path, given: Sequence[str] = ()) -> None:
        self._file, self._given = file, given
        self._opened: LRUCache[str, str] = LRUCache(4 * 2**20, len)  # endpoints are read ten times a second
        self._lock = threading.Lock()

    def encrypt(self, text: str, owner: str) -> str:
        """With its owner, so that it is of no use when it is copied to another's row."""
        if not self._keys():
            self._add_key(only_if_none=True)
        return PREFIX + self._cipher().encrypt(f"{owner}\n{text}".encode()).decode()

    def decrypt(self, stored: str, owner: str) -> str | None:
        """None if no key fits."""
        if not stored.startswith(PREFIX):
            return stored
        with self._lock:
            opened = self._opened.get(stored) or self._open(stored)
        encrypted_for, _, text = opened.partition("\n")
        return text if encrypted_for == owner else None

    def _open(self, stored: str) -> str:
        from cryptography.fernet import InvalidToken

        with suppress(InvalidToken):
            if self._keys():
                self._opened[stored] = self._cipher().decrypt(stored.removeprefix(PREFIX).encode()).decode()
        return self._opened.get(stored, "")

    def renew(self) -> None:
        """Puts a new key first, unless the keys were given. The old ones stay, as backups need them."""
        if not self._given:
            self._add_key(only_if_none=False)

    def _keys(self) -> Sequence[str]:
        """The file is read each time, as another process may have renewed it."""
        return self._given or (self._file.read_text().split() if self._file.exists() else ())

    def _cipher(self) -> "MultiFernet":
        from cryptography.fernet import Fernet, MultiFernet

        return MultiFernet([Fernet(urlsafe_b64encode(sha256(key.encode()).digest())) for key in self._keys()])

    def _add_key(self, *, only_if_none: bool) -> None:
        from filelock import FileLock

        with FileLock(f"{self._file}.lock"):
            if (keys := self._keys()) and only_if_none:
                return
            draft = self._file.with_suffix(".new")
            with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
                new.write("".join(f"{key}\n" for key in (secrets.token_hex(32), *keys)))
                new.flush()
                os.fsync(new.fileno())
            draft.replace(self._file)
            folder = os.open(self._file.parent, os.O_RDONLY)
            try:
                os.fsync(folder)  # what is about to be encrypted must not outlast its key in a crash
            finally:
                os.close(folder)
