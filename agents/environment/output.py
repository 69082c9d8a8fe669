"""A command's output as it may be recorded: of bounded size, and with secrets masked."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

MIN_SECRET_CHARS = 6  # masking every "1" or "true" would garble the output and hide nothing


class Excerpt:
    """The head and the tail of a text that arrives in pieces."""

    def __init__(self, limit: int) -> None:
        self._head_limit, self._tail_limit = limit // 3, limit - limit // 3
        self._head = self._tail = ""
        self.length = 0

    def add(self, text: str) -> None:
        self.length += len(text)
        room = self._head_limit - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._tail_limit :]

    @property
    def _omitted(self) -> int:
        return self.length - len(self._head) - len(self._tail)

    def __str__(self) -> str:
        return self._head + (_omission(self._omitted) if self._omitted else "") + self._tail

    def ending(self) -> str:
        """For a program to read: the last whole words, with no mark among them."""
        return re.sub(r"^\S*", "", self._tail) if self._omitted else self._head + self._tail


def excerpt(text: str, limit: int, length: int = 0) -> str:
    """If `text` is an excerpt itself, `length` is that of the whole, so that the mark counts all that is missing."""
    if len(text) <= limit:
        return text
    return text[: limit // 3] + _omission((length or len(text)) - limit) + text[limit // 3 - limit :]


def _omission(count: int) -> str:
    return f"\n[… {count:,} characters omitted …]\n"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"[… earlier output omitted …]\n{text[-limit:]}"


class Mask:
    """Replaces the value of each variable by its name."""

    def __init__(self, variables: Mapping[str, str], names_by_value: Mapping[str, str] = {}) -> None:
        values = {**names_by_value, **{value.strip(): name for name, value in variables.items()}}
        self._names = {value: name for value, name in values.items() if len(value) >= MIN_SECRET_CHARS}
        self._sorted = sorted(self._names)
        self._held = ""

    def with_also(self, variables: Mapping[str, str], names_by_value: Mapping[str, str] = {}) -> "Mask":
        return Mask(variables, {**self._names, **names_by_value})

    def text(self, text: str) -> str:
        if not self._names:
            return text
        pieces, done = [], 0
        for start, end, value in self._stretches(text):
            pieces += [text[done:start], f"[masked ${self._names[value]}]"]
            done = end
        return "".join(pieces) + text[done:]

    def _stretches(self, text: str) -> list[tuple[int, int, str]]:
        """Values that overlap are one stretch, under the longest, or the end of one would be left showing."""
        present = (value for value in self._sorted if value in text)
        places = sorted((*found.span(), value) for value in present for found in re.finditer(re.escape(value), text))
        stretches: list[tuple[int, int, str]] = []
        for start, end, value in places:
            if stretches and start < stretches[-1][1]:
                start, earlier_end, earlier = stretches.pop()
                end, value = max(end, earlier_end), max(earlier, value, key=len)
            stretches.append((start, end, value))
        return stretches

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.json(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(child) for child in value]
        return self.text(value) if isinstance(value, str) else value

    def piece(self, text: str, *, last: bool = False) -> str:
        """The next piece of a stream. An end that may be the start of a secret is held until more is known."""
        if not self._names:
            return text
        text = self._held + text
        cut = len(text) if last else self._unfinished_at(text)
        for start, end, _ in self._stretches(text):
            if start < cut < end:
                cut = start
        self._held = text[cut:]
        return self.text(text[:cut])

    def _unfinished_at(self, text: str) -> int:
        starts = range(max(0, len(text) - max(map(len, self._names))), len(text))
        return next((at for at in starts if self._starts_a_value(text[at:])), len(text))

    def _starts_a_value(self, text: str) -> bool:
        place = bisect_left(self._sorted, text)
        return place < len(self._sorted) and self._sorted[place].startswith(text)
