"""Who last changed each line of a file."""

from collections.abc import Iterable
from typing import TypeVar

from missionlog.domain.mission.files.lines import matching_lines, text_lines

Author = TypeVar("Author")


def blame(versions: Iterable[tuple[Author, bytes | None]]) -> list[tuple[Author, bytes]]:
    """Each line of the last version, with the author of the version that brought it in.

    Give the versions oldest first; two are held at a time. For each change give its `before` under an author that means
    "somebody else", and then its `after`. An absent, binary or very large version has no lines.
    """
    blamed: list[tuple[Author, bytes]] = []
    for author, content in versions:
        lines = text_lines(content) or []
        kept = matching_lines([line for _, line in blamed], lines)
        authors = {new: blamed[old][0] for old, new in kept.items()}
        blamed = [(authors.get(index, author), line) for index, line in enumerate(lines)]
    return blamed
