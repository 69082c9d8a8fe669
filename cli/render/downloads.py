"""Printing a file. A pipe gets its exact bytes, and a terminal gets them as harmless text."""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator

from rich.text import Text

from missionlog.cli.render.terminal import console, spelled_out

LONGEST_LINE = 2**20  # a longer one is printed in parts


def print_download(pieces: Iterable[bytes], style_of: Callable[[str], str] = lambda _: "") -> bool:
    """Gives whether there was anything to print."""
    has_content = False
    if sys.stdout.isatty():
        output = console()
        for lines in lines_of(pieces):
            output.print(styled_lines(lines, style_of), soft_wrap=True)
            has_content = True
    else:
        for piece in pieces:
            has_content |= bool(sys.stdout.buffer.write(piece))
        sys.stdout.buffer.flush()
    return has_content


def lines_of(pieces: Iterable[bytes]) -> Iterator[list[str]]:
    """A few at a time, without their endings."""
    rest = ""
    for text in codecs.iterdecode(pieces, "utf-8", "backslashreplace"):
        *lines, rest = (rest + text).split("\n")
        if len(rest) > LONGEST_LINE:
            lines, rest = [*lines, rest], ""
        if lines:
            yield lines
    if rest:
        yield [rest]


def styled_lines(lines: Iterable[str], style_of: Callable[[str], str]) -> Text:
    return Text("\n").join(Text(spelled_out(line.removesuffix("\r")), style_of(line)) for line in lines)
