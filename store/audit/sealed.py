"""A sealed file: JSON Lines of CloudEvents, each line hashed onto the one before, and the last one signed.

A line's own hash is what lets a reader name the place of a change. docs/auditing.md gives the format.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from typing import Any, BinaryIO

import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from missionlog.store.audit.keys import public_half
from missionlog.store.errors import Undecodable
from missionlog.store.log.cloudevent import TYPE_PREFIX

FORMAT = 1
MAX_LINE_BYTES = 256 * 2**20
MAX_FIRST_LINE_BYTES = 2**20  # so that a large file of another kind is refused unparsed
_HASHED = b',"linehash":"%s"}'
_HASHED_BYTES = len(_HASHED % (b"0" * 64))
_SIGNED = re.compile(rb',"signature":"([0-9a-f]{128})"\}')
_SIGNED_BYTES = len(b',"signature":""}') + 128
_SEAL = TYPE_PREFIX + "FileSealed"

Line = dict[str, Any]


class Broken(Undecodable):
    """The file is not what its signer wrote. The text names the line."""


def _link(previous: bytes, body: bytes) -> bytes:
    return sha256(previous + body).hexdigest().encode()


class Sealer:
    def __init__(self, key: Ed25519PrivateKey, source: str, subject: str, time: datetime) -> None:
        self._key, self._number, self._hash = key, 0, b""
        self._envelope = {"source": source, "subject": subject, "time": time.isoformat()}

    def first(self, name: str, **data: Any) -> bytes:
        return self.own(name, data={"format": FORMAT, "public_key": public_half(self._key), **data})

    def own(self, name: str, **attributes: Any) -> bytes:
        """A line that is no event of the log."""
        return self.line(self._cloudevent(TYPE_PREFIX + name) | attributes)

    def line(self, cloudevent: Line) -> bytes:
        return self._body(cloudevent) + _HASHED % self._hash + b"\n"

    def last(self) -> bytes:
        body = self._body(self._cloudevent(_SEAL))
        return body + b',"signature":"%s"}\n' % self._key.sign(self._hash).hex().encode()

    def _cloudevent(self, event_type: str) -> Line:
        own_id = "{subject}/{time}/{}".format(self._number + 1, **self._envelope)
        return {"specversion": "1.0", "id": own_id, "type": event_type, **self._envelope}

    def _body(self, cloudevent: Line) -> bytes:
        """In ASCII, so that no tool takes a character of it for a line's end."""
        self._number += 1
        body = json.dumps({**cloudevent, "line": self._number}, separators=(",", ":")).encode()[:-1]
        self._hash = _link(self._hash, body)
        return body


class SealedReader:
    """Gives each line between the first and the seal once its hash is right. Only the end proves who wrote them."""

    def __init__(self, file: BinaryIO, first_name: str, what: str, trusted: Collection[str]) -> None:
        """With no `trusted` keys, any signer will do."""
        self._file, self._what, self._trusted = file, what, trusted
        self.number, self._hash = 0, b""
        text, first = self._next()
        if first.get("type") != TYPE_PREFIX + first_name:
            raise self.broken(f"{what} begins with a line of type {TYPE_PREFIX}{first_name}, and this file does not")
        with self.understanding():
            self.header: dict[str, Any] = first["data"]
            if self.header["format"] != FORMAT:
                raise self.broken(
                    f"it has format {self.header['format']!r}, and this missionlog reads {FORMAT}: "
                    "a newer one wrote it, so upgrade, or the line was edited"
                )
            self._check(text, first)
            self.time = datetime.fromisoformat(first["time"])
            self.signer: str = self.header["public_key"]
            self._key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.signer))

    def broken(self, fault: str, number: int | None = None) -> Broken:
        return Broken(f"line {number or self.number}: {fault}")

    @contextmanager
    def understanding(self) -> Iterator[None]:
        """Anybody can give a line the right hash, so what it holds is still input to be refused."""
        try:
            yield
        except Broken:
            raise
        except Undecodable as fault:
            raise self.broken(str(fault)) from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self.broken(f"it is not a line of {self._what} ({error!r:.200})") from None

    def __iter__(self) -> Iterator[Line]:
        while True:
            text, line = self._next()
            if line.get("type") == _SEAL:
                return self._check_seal(text, line)
            self._check(text, line)
            yield line

    def _next(self) -> tuple[bytes, Line]:
        self.number += 1
        limit = MAX_LINE_BYTES if self.number > 1 else MAX_FIRST_LINE_BYTES
        text = self._file.readline(limit)
        if not text:
            raise self.broken("the file ends before its signature, so it was cut" if self.number > 1 else "it is empty")
        if len(text) == limit:
            raise self.broken(f"this line is limited to {limit // 2**20} MiB: damaged, or not {self._what}")
        text = (text.removeprefix(BOM_UTF8) if self.number == 1 else text).rstrip(b"\r\n")
        try:
            line = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise self.broken(f"it is not JSON in UTF-8 ({error.msg}): damaged, cut, or not {self._what}") from None
        if not isinstance(line, dict):
            raise self.broken(f"it is not a JSON object: damaged, or not {self._what}")
        return text, line

    def _check(self, text: bytes, line: Line) -> None:
        self._check_place(line)
        self._hash = _link(self._hash, text[:-_HASHED_BYTES])
        if not text.endswith(_HASHED % self._hash):
            raise self.broken(f"it was edited, as it does not match its hash ({line.get('id')!s:.300})")

    def _check_place(self, line: Line) -> None:
        if isinstance(number := line.get("line"), int) and number != self.number:
            raise self.broken(f"it was line {number} when signed, so lines were removed, added or reordered here")

    def _check_seal(self, text: bytes, line: Line) -> None:
        self._check_place(line)
        signed = _SIGNED.fullmatch(text[-_SIGNED_BYTES:])
        try:
            self._key.verify(
                bytes.fromhex(signed[1].decode()) if signed else b"", _link(self._hash, text[:-_SIGNED_BYTES])
            )
        except InvalidSignature:
            raise self.broken(
                "the signature does not match: this line was edited, or an earlier one was and the hashes made anew"
            ) from None
        if self._file.read(1):
            raise self.broken("it follows the signature, so it was added", self.number + 1)
        if self._trusted and self.signer not in self._trusted:
            raise self.broken(f"it is signed by key {self.signer}, which is not trusted; if you trust it, give --key")
