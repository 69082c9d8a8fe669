"""Printing. What users and models wrote stays text: it is never read as markup, and never reaches the terminal raw."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from enum import IntEnum
from typing import Any
from urllib.parse import urlencode

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

MOST_ROWS_IN_STYLE = 1000  # Rich takes a third of a second for this many
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, and those that reorder or hide the text around them.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]")
_PIPE_WIDTH = 200


class Exit(IntEnum):
    SUCCESS = 0
    OTHER_ENDING = 1
    BAD_INPUT = 2
    WAITS = 3


def plain(text: str) -> str:
    """Colours are dropped, and any other control character is spelled out."""
    return spelled_out(_COLOURS.sub("", text.replace("\r\n", "\n")))


def spelled_out(text: str) -> str:
    """For a file's lines, in which a colour code is a part of the content."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def styled(text: str, style: str = "") -> Text:
    return Text(plain(text), style)


def _as_json(value: object) -> Any:
    from pydantic_core import to_jsonable_python  # here, as only a model or a time needs it

    return to_jsonable_python(value)


def exact(value: Any) -> str:
    """JSON in which every character can be seen, and which reads back as the same value."""
    text = json.dumps(value, default=_as_json, indent=2, ensure_ascii=False)
    return re.sub(r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1], text)


def console(stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def print_prose(output: Console, *lines: Text) -> None:
    """A terminal gets it wrapped between words, and a log gets each line whole."""
    if lines:
        output.print(Text("\n").join(lines), soft_wrap=not output.file.isatty())


def say(text: str) -> None:
    print(plain(text), flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=_as_json, indent=2), flush=True)  # in ASCII, so it is safe in any locale


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """Only the last column gives way on a narrow terminal, so that ids stay whole."""
    shown = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headings))
    for number, heading in enumerate(headings, 1):
        shown.add_column(heading, no_wrap=number < len(headings), overflow="fold")
    for row in rows:
        shown.add_row(*(styled(cell) if isinstance(cell, str) else cell for cell in row))
    return shown


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str | Text]], if_empty: str) -> None:
    if len(rows) <= MOST_ROWS_IN_STYLE:
        return console().print(table(headings, rows) if rows else if_empty)
    lines = [[plain(str(cell)).replace("\n", " ") for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return print("\n".join("  ".join([*map(set_cell_size, line[:-1], widths), line[-1]]).rstrip() for line in lines))


def clock(time: datetime) -> str:
    return f"{time.astimezone():%H:%M:%S}"


def day_and_time(time: datetime | str) -> str:
    return f"{datetime.fromisoformat(str(time)).astimezone():%Y-%m-%d %H:%M}"


def in_utc(time: datetime) -> str:
    """For the record, which reads alike wherever it is printed."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%SZ}"


def money(credits: Decimal | str | None) -> str:
    return "unknown" if credits is None else f"{Decimal(credits):,.2f}"


def dashboard_address(url: str, token: str, output: Console, mission_id: str | None = None) -> str:
    """The token is only for a person's eyes: anything but a terminal may be a log."""
    given = {"token": token if output.file.isatty() else None, "mission": mission_id}
    fragment = urlencode({name: value for name, value in given.items() if value})
    return f"{url}/#{fragment}" if fragment else f"{url}/"
