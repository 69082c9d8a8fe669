"""A stream's state to bytes and back, for a snapshot.

The bytes are a pickle, so a new part of the state needs no code here. They are sealed with a secret that is not in the
database, and nothing reads them before the seal is checked. So whoever can write there can neither run code nor make a
mission differ from its events.
"""

import hmac
import pickle
import sys
import zlib
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import pydantic

from missionlog import domain, store
from missionlog.store.log.streams import Stream

_SEAL_BYTES = sha256().digest_size
_MODULES_OF_VALUES = ("missionlog.domain.", "datetime.", "decimal.", "immutables.", "pydantic_core.")
_ALSO_ALLOWED = {(Stream.__module__, Stream.__name__), ("msgspec._utils", "rebuild")}  # it makes a keyword-only struct


@cache
def code_mark() -> bytes:
    """It changes with any fold, state class or event, and with the libraries that lay out their objects."""
    mark = sha256(repr((sys.version, msgspec.__version__, pydantic.VERSION)).encode())
    for folder in (*domain.__path__, *store.__path__):
        for file in sorted(Path(folder).rglob("*.py")):
            mark.update(sha256(file.read_bytes()).digest())
    return mark.digest()


class _StateUnpickler(pickle.Unpickler):
    """A second guard, behind the seal: it finds only what state is made of."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _ALSO_ALLOWED:
            return super().find_class(module, name)
        found = getattr(sys.modules.get(module), name, None)
        if isinstance(found, type) and f"{found.__module__}.".startswith(_MODULES_OF_VALUES):
            return found
        raise pickle.UnpicklingError(f"a snapshot may not hold {module}.{name}")


class SnapshotCodec:
    def __init__(self, secret: str) -> None:
        # The mark is taken at the start, as an upgrade may replace the files under a running process.
        self._key = hmac.digest(secret.encode(), b"snapshots " + code_mark(), "sha256")

    def encode(self, stream: Stream) -> bytes:
        body = zlib.compress(pickle.dumps(stream, pickle.HIGHEST_PROTOCOL), level=1)
        return self._seal(body) + body

    def decode(self, content: bytes) -> Stream | None:
        """None if it is damaged, or was made with another secret or by other code."""
        seal, body = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if not hmac.compare_digest(seal, self._seal(body)):
            return None
        stream: Stream = _StateUnpickler(BytesIO(zlib.decompress(body))).load()
        return stream

    def _seal(self, body: bytes) -> bytes:
        return hmac.digest(self._key, body, "sha256")
