"""Files of fields, in YAML or JSON. A fault in one is told with the file's name and, where it is known, the line."""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from missionlog.app import plain_yaml
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import MAX_BODY_BYTES
from missionlog.domain.shared.limits import refuse_huge

T = TypeVar("T")


def read_text(name: str) -> str:
    """`-` is standard input."""
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
        content = file.read(MAX_BODY_BYTES + 1)
    if len(content) > MAX_BODY_BYTES:
        raise _fault(name, None, "a file is limited to 16 MiB")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _fault(name, line, "this is not UTF-8 text; save the file as UTF-8") from None


def _fault(name: str, line: int | None, cause: str) -> Invalid:
    return Invalid(f"{name}{f', line {line}' if line else ''}: {cause[:1000]}")


class Document:
    def __init__(self, name: str, text: str) -> None:
        self._name, self._yaml, self._is_short_json = name, plain_yaml.Reader(text), False
        try:
            self.value = self._load(text)
            refuse_huge(self.value)
        except plain_yaml.Fault as fault:
            raise _fault(name, fault.line, fault.cause) from None
        except Invalid as fault:
            raise _fault(name, None, str(fault)) from None

    @classmethod
    def read(cls, name: str) -> "Document":
        return cls(name, read_text(name))

    def _load(self, text: str) -> Any:
        """JSON is not quite YAML, which lacks its escapes for emoji. A fault is left for YAML, which names lines."""
        try:
            value = json.loads(text, object_pairs_hook=_without_repeats)
            json.dumps(value, ensure_ascii=False).encode()
        except (json.JSONDecodeError, _Repeated, RecursionError):
            return self._yaml.read()
        except UnicodeEncodeError as error:
            raise Invalid(f"the escape {error.object[error.start]!a} is only half of a character") from None
        except ValueError:  # Python reads no integer of thousands of digits
            raise Invalid("JSON integers are limited to 64 bits") from None
        self._is_short_json = len(text) < 2**20
        return value

    def validate(self, kind: type[T]) -> T:
        if self.value is None:
            raise _fault(self._name, None, "it is empty")
        try:
            return TypeAdapter(kind).validate_python(self.value)
        except ValidationError as error:
            faults = error.errors(include_input=False, include_url=False)
            # A misspelt field is also a missing one, and the misspelling is the cause.
            faults.sort(key=lambda fault: fault["type"] != "extra_forbidden")
            raise _fault(self._name, self._line_of(faults[0]["loc"]), explain(faults)) from None

    def _line_of(self, place: Sequence[str | int]) -> int | None:
        if self._is_short_json:  # the JSON parser keeps no lines, and the YAML one is slow
            with suppress(plain_yaml.Fault):
                self._yaml.read()
        return self._yaml.line_of(place)


class _Repeated(Exception):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _Repeated
    return fields
