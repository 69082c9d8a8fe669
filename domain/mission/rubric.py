"""A rubric is a list of criteria, some of which the platform can check by itself."""

import re
from itertools import zip_longest
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
)

from missionlog.domain.mission.checks import Check
from missionlog.domain.shared.fields import (
    MAX_CRITERIA,
    Items,
    Prose,
    Value,
    within_text_limit,
)


class Criterion(Value):
    id: Annotated[str, Field(description="c1, c2, …: set by the platform")] = ""
    text: Prose
    check: Check | None = None

    @property
    def reads_files(self) -> bool:
        return self.check is not None and self.check.reads_files

    @property
    def compares_with_start(self) -> bool:
        return self.check is not None and self.check.compares_with_start

    def describe(self) -> str:
        return f"{self.text} [{self.check.describe()}]" if self.check else self.text


_LIST_ITEM = re.compile(r"(?:[-*+\u2022\u2013\u2014]|[0-9]{1,3}[.)])\s+(?:\[[ xX]\]\s+)?(.+)")
_HEADING = re.compile(r"(#{1,6})\s+")


class _Line(NamedTuple):
    text: str
    depth: int  # below 0 for a heading, 0 for prose, and above for a list item


def _line(written: str) -> _Line:
    text = written.strip()
    if item := _LIST_ITEM.fullmatch(text):
        return _Line(item[1], 1 + len(written) - len(written.lstrip()))
    if heading := _HEADING.match(text):
        return _Line(text[heading.end() :].removesuffix(":") + ":", len(heading[1]) - 7)
    return _Line(text, 0)


def split_criteria(text: str) -> list[str]:
    """One criterion for each list item, or the whole text as one."""
    lines = [_line(written) for written in within_text_limit(text).splitlines() if written.strip()]
    if all(line.depth <= 0 for line in lines):
        return ["\n".join(filter(None, map(str.strip, text.splitlines())))] if lines else []
    criteria: list[list[str]] = []
    lead_ins: list[_Line] = []  # "None of these happens:" changes what each item under it means
    leads_in = False
    for line, following in zip_longest(lines, lines[1:]):
        continues = criteria and not line.depth and not leads_in
        leads_in = bool(following) and following.depth > line.depth and line.text.rstrip("*_").endswith(":")
        if continues and not leads_in:
            criteria[-1].append(line.text)
            continue
        lead_ins = [over for over in lead_ins if over.depth < line.depth]
        if leads_in:
            lead_ins.append(line)
        else:
            criteria.append([" ".join(each.text for each in (*lead_ins, line))])
        if len(criteria) > MAX_CRITERIA:
            break
    return ["\n".join(parts) for parts in criteria]


def _as_list(rubric: Any) -> Any:
    if rubric is None:
        return []
    if isinstance(rubric, str):
        rubric = split_criteria(rubric)
    if not isinstance(rubric, list | tuple):
        raise ValueError("a rubric is plain text or a list of criteria")
    if len(rubric) > MAX_CRITERIA:
        raise ValueError(f"a rubric is limited to {MAX_CRITERIA} criteria")
    return [{"text": item} if isinstance(item, str) else item for item in rubric]


def _numbered(rubric: tuple[Criterion, ...]) -> tuple[Criterion, ...]:
    within_text_limit("".join(criterion.text for criterion in rubric))
    return tuple(
        criterion if criterion.id == f"c{number}" else criterion.model_copy(update={"id": f"c{number}"})
        for number, criterion in enumerate(rubric, 1)
    )


Rubric = Annotated[
    Items[Criterion],
    BeforeValidator(_as_list, json_schema_input_type=str | list[Criterion | str] | None),
    AfterValidator(_numbered),
]
