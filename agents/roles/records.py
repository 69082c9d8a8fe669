"""What other jobs produced, shown as data. Whatever does not fit is marked, and can be opened with a tool."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field, ValidationError

from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles.text import as_data, clipped, inert, section
from missionlog.agents.tools.definitions import Tool, ToolError, explained

SMALLEST_SHARE = 400
INDEX = "records/index"  # a task's key cannot hold a slash


class OpenRecord(Tool):
    """Read a page of a record that was shown with a part omitted, or not shown at all."""

    name: str = Field(description="The record's name")
    offset: int = Field(default=0, ge=0, description="The character to start at")
    find: str | None = Field(default=None, description="Start just before this text's next occurrence instead")


class Records:
    def __init__(self, config: ModelConfig) -> None:
        self._room, self._page = config.records_chars, config.page_chars
        self._texts: dict[str, str] = {}
        self._attributes: dict[str, dict[str, str]] = {}

    def add(self, name: str, value: Any, **attributes: str) -> None:
        self._texts[name], self._attributes[name] = as_data(value), attributes

    def add_text(self, name: str, text: str, **attributes: str) -> None:
        """For what is best read as it is, such as a diff."""
        self._texts[name], self._attributes[name] = inert("record", text), attributes

    def _fit(self) -> tuple[list[str], int]:
        """The records that are shown, and the most that one may take. Short ones leave their room to long ones."""
        names = list(self._texts)[: max(1, self._room // SMALLEST_SHARE)]
        room = self._room
        for done, size in enumerate(sorted(len(self._texts[name]) for name in names)):
            if size > (share := room // (len(names) - done)):
                return names, share
            room -= size
        return names, self._room

    def shown(self, folder: str | None = None) -> str:
        """For a reader without `open_record`, `folder` is where it finds what `as_files` gives."""
        names, share = self._fit()
        shown = []
        for number, name in enumerate(names, 1):
            remedy = f"; the whole is in {folder}/{number}.txt" if folder else "; open_record reads them"
            shown.append(
                section("record", clipped(self._texts[name], share, remedy), name=name, **self._attributes[name])
            )
        if left := len(self._texts) - len(names):
            where = (
                f"{folder}/index.txt lists them all" if folder else f"open_record lists them all under the name {INDEX}"
            )
            shown.append(f"[{left} more records are omitted; {where}]")
        return section("records", "\n".join(shown))

    def as_files(self) -> dict[str, str]:
        """By file name. There are none if all is shown."""
        if not self.tools():
            return {}
        names = {f"{number}.txt": name for number, name in enumerate(self._texts, 1)}
        index = "\n".join(as_data({"file": file, "name": name}) for file, name in names.items())
        return {"index.txt": index} | {file: self._texts[name] for file, name in names.items()}

    def tools(self) -> list[Block]:
        names, share = self._fit()
        is_whole = len(names) == len(self._texts) and all(len(text) <= share for text in self._texts.values())
        return [] if is_whole else [OpenRecord.definition()]

    def open(self, arguments: Block) -> str:
        text, page = self._page_asked_for(arguments)
        return f"[characters {page.start} to {page.stop} of {len(text)}]\n{text[page.start : page.stop]}"

    def not_seen_whole(self, opened: Iterable[Block]) -> list[str]:
        """The records with a part that was neither shown, nor in a page that these arguments of `open` gave."""
        names, share = self._fit()
        seen: dict[str, list[range]] = {name: [] for name in self._texts}
        for name in names:
            size = len(self._texts[name])
            seen[name] += [range(size)] if size <= share else [range(share // 2), range(size - share // 2, size)]
        for arguments in opened:
            seen.get(arguments["name"], []).append(self._page_asked_for(arguments)[1])
        return [name for name, parts in seen.items() if _reach(parts) < len(self._texts[name])]

    def _page_asked_for(self, arguments: Block) -> tuple[str, range]:
        try:
            wanted = OpenRecord.model_validate(arguments)
        except ValidationError as error:
            raise explained(error) from None
        if wanted.name == INDEX:
            text = "\n".join(as_data({"name": name, **more}) for name, more in self._attributes.items())
        elif (text := self._texts.get(wanted.name, "")) == "":
            raise ToolError(f"there is no record of that name; {INDEX} lists them")
        start = wanted.offset
        if wanted.find:
            if (found := max(text.find(form, start) for form in (wanted.find, as_data(wanted.find)[1:-1]))) < 0:
                raise ToolError(f"that text does not occur in the record from character {start} on")
            start = max(start, found - self._page // 4)
        end = min(start + self._page, len(text))
        if start >= end:
            raise ToolError(f"the record has only {len(text)} characters")
        return text, range(start, end)


def _reach(parts: list[range]) -> int:
    """How far they go from the start without a gap."""
    reach = 0
    for part in sorted(parts, key=lambda part: part.start):
        if part.start <= reach:
            reach = max(reach, part.stop)
    return reach
