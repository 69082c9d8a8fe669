"""Who last changed each line of a file."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from missionlog.domain.mission.files.lines import matching_lines, text_lines

Author = TypeVar("Author")


class LineAuthors(Generic[Author]):
    """Give it a file's versions, oldest first. An absent, binary or very large version has no lines.

    An author of None is somebody outside the mission.
    """

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.authors: list[Author | None] = []
        self._removed: dict[bytes, Author | None] = {}

    def edit(self, content: bytes | None, author: Author | None, exactly: Sequence[Author | None] = ()) -> None:
        """`exactly` may have a more exact author for each line of the content."""
        for index in self._become(content):
            self.authors[index] = (exactly[index] if exactly else None) or author

    def restore(self, content: bytes | None) -> None:
        """As an undo does: a line that comes back has the author that it had."""
        for index in self._become(content):
            self.authors[index] = self._removed.get(self.lines[index])

    def _become(self, content: bytes | None) -> list[int]:
        """Gives the indexes of the new lines."""
        lines = text_lines(content) or []
        kept = matching_lines(self.lines, lines)
        self._removed |= {line: self.authors[old] for old, line in enumerate(self.lines) if old not in kept}
        authors = {new: self.authors[old] for old, new in kept.items()}
        self.lines, self.authors = lines, [authors.get(index) for index in range(len(lines))]
        return [index for index in range(len(lines)) if index not in authors]
