"""The chat grammar: one pure function from a message to what it asks for, in time linear in the text."""

import re
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from missionlog.domain.mission.spec import Kind, MissionSpec
from missionlog.domain.shared.counts import Budget, parse_count
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import within_text_limit

Family = Literal["goal", "mission", "auto-research"]

VERBS: dict[Family, tuple[str, ...]] = {
    "goal": ("status", "pause", "resume", "clear"),
    "mission": ("status", "pause", "resume", "cancel", "budget", "accept", "reject"),
    "auto-research": ("status", "pause", "resume", "cancel"),
}
FAMILY_OF: dict[Kind, Family] = {
    "goal": "goal",
    "mission": "mission",
    "batch": "mission",
    "research": "auto-research",
}
_KIND_OF: dict[Family, Kind] = {"goal": "goal", "mission": "mission", "auto-research": "research"}
_TAKES_REASON = {("mission", "pause"), ("mission", "cancel"), ("mission", "reject")}
_RESEARCH_LABELS = ("repo", "score", "direction", "holdout")

_COMMAND = re.compile(r"[\s\ufeff]*/(goal|mission|auto-research)(?:\s+|\Z)", re.IGNORECASE)
_LIKE_A_COMMAND = re.compile(r"[\s\ufeff]*/+([A-Za-z][A-Za-z_-]{0,40}|\?)[:?!.,]?(?:\s|\Z)")
_CONTROL_WORDS = (*VERBS["goal"], *VERBS["mission"], "stop", "help")
# Editors turn -- into a dash.
_CASCADE = re.compile(r"(?<!\S)(?:--|\u2013|\u2014)cascade(?!\S)", re.IGNORECASE)
_LABELLED_LINE = re.compile(
    r"(?P<heading>#{1,6} {0,4})?[*_]{0,3}(?P<label>[a-z]{1,12})[*_]{0,3} {0,4}"
    r"(?:[:\uff1a][*_]{0,3}(?P<rest>.*)|(?(heading)|(?!)))",
    re.IGNORECASE | re.DOTALL,
)
_INLINE_RUBRIC = re.compile(r"(?<!\S)[*_]{0,3}rubric[*_]{0,3}[:\uff1a][*_]{0,3}", re.IGNORECASE)
# Code marks, or an editor's curly quotes, around a whole value.
_WRAPPED = re.compile(r"`{1,3}([^`]+)`{1,3}|\u201c([^\u201c\u201d]+)\u201d|\u2018([^\u2018\u2019]+)\u2019")


class Plain(NamedTuple):
    text: str


class Start(NamedTuple):
    spec: MissionSpec


class Control(NamedTuple):
    family: Family
    verb: str
    reason: str = ""
    cascade: bool = False
    budget: Budget | None = None


class Unknown(NamedTuple):
    """It looks like a command, and is none. Taken as a message, a slip of the finger would start a paid run."""

    written: str


Meaning = Plain | Start | Control | Unknown


class _Field(NamedTuple):
    line: int
    parts: list[str]


def is_command(message: str) -> bool:
    return _COMMAND.match(message) is not None


def parse(message: str) -> Meaning:
    try:
        within_text_limit(message)
    except ValueError as error:
        raise Invalid(str(error)) from None
    text = re.sub(r"[\u00a0\u2007\u202f]", " ", message).rstrip()
    if not text.lstrip().removeprefix("\ufeff"):
        raise Invalid("the message is empty")
    command = _COMMAND.match(text)
    if command is None:
        return _slip(text) or Plain(message.strip())
    family = next(name for name in VERBS if re.fullmatch(name, command[1], re.IGNORECASE))
    body = text[command.end() :]
    fields = _fields(body, family, first_line=len(text[: command.end() + 1].splitlines()))
    if "rubric" not in fields and (control := _control(family, body)):
        return control
    if family == "goal" and _resembles(body.strip(".!"), VERBS[family]):
        return Unknown(f"/goal {body}")
    return Start(_spec(family, fields))


def _slip(text: str) -> Unknown | None:
    """A word after a slash, alone or much like a command. `/tmp is full` and `/missions are slow` are messages."""
    if (opening := _LIKE_A_COMMAND.match(text)) is None:
        return None
    word, rest = opening[1].lower(), text[opening.end() :].strip()
    if word.removesuffix("s") in VERBS and word not in VERBS:
        is_slip = not rest or rest.split(maxsplit=1)[0].lower() in _CONTROL_WORDS or bool(_INLINE_RUBRIC.search(rest))
    else:
        is_slip = not rest or _resembles(word, (*VERBS, "research", *_CONTROL_WORDS))
    return Unknown(f"/{opening[1]}") if is_slip else None


def _resembles(text: str, words: tuple[str, ...]) -> bool:
    return len(text) < 20 and " " not in text and bool(get_close_matches(text.lower(), words, cutoff=0.75))


def _control(family: Family, body: str) -> Control | None:
    first, *others = body.split(maxsplit=1) or ["status"]
    verb, rest = first.lower(), "".join(others)
    if verb not in VERBS[family] or (family == "goal" and rest):
        return None
    if verb == "budget":
        if not rest:
            raise Invalid("give the new ceiling, as in `/mission budget 2M` or `/mission budget none`")
        return Control(family, verb, budget=_count(rest))
    rest, flags = _CASCADE.subn("", rest) if verb == "cancel" else (rest, 0)
    if rest.strip() and (family, verb) not in _TAKES_REASON:
        raise Invalid(f"`/{family} {verb}` takes no more text; to start a run with these words, add a Rubric: block")
    return Control(family, verb, rest.strip(), cascade=flags > 0)


def _count(text: str, place: str = "") -> Budget | None:
    try:
        return parse_count(_unwrapped(text.strip().strip("*_")))
    except ValueError as error:
        raise Invalid(f"{place}{error}") from None


def _unwrapped(value: str) -> str:
    wrapped = _WRAPPED.fullmatch(value)
    return wrapped[1] or wrapped[2] or wrapped[3] if wrapped else value


def _fields(body: str, family: Family, first_line: int) -> dict[str, _Field]:
    """The lines of the goal, of the rubric and of each one-line setting."""
    settings = ("budget", *_RESEARCH_LABELS) if family == "auto-research" else ("budget",)
    lines = body.splitlines()
    labels = [_label(line, ("rubric", *settings)) for line in lines]
    # `Rubric:` opens the rubric in the middle of a line too, unless it also has a line of its own.
    inline = not any(label and label[0] == "rubric" for label in labels)
    fields = {"goal": _Field(first_line, [])}
    block = owed = "goal"
    for number, (line, label) in enumerate(zip(lines, labels, strict=True), first_line):
        if label:
            name, value = label
            if name in fields:
                raise Invalid(f"line {number}: {name.capitalize()}: is given twice")
            fields[name] = _Field(number, [value])
            block = name if name == "rubric" else block
            owed = block if value else name  # a heading's value is on the next line
        elif inline and block == "goal" and (opening := _INLINE_RUBRIC.search(line)):
            fields["goal"].parts.append(line[: opening.start()])
            fields["rubric"] = _Field(number, [line[opening.end() :]])
            block = owed = "rubric"
        else:
            fields[owed].parts.append(line)
            owed = block if line.strip() else owed
    return fields


def _label(line: str, names: tuple[str, ...]) -> tuple[str, str] | None:
    match = _LABELLED_LINE.fullmatch(line.strip())
    if match is None or match["label"].lower() not in names:
        return None
    return match["label"].lower(), (match["rest"] or "").strip()


def _spec(family: Family, fields: dict[str, _Field]) -> MissionSpec:
    given: dict[str, Any] = {name: "\n".join(field.parts).strip() for name, field in fields.items()}
    if family != "goal" and "rubric" not in given:
        verbs = ", ".join(VERBS[family])
        raise Invalid(f"missing Rubric: block. Write `/{family} GOAL`, then `Rubric:` and a list; or a verb: {verbs}")
    if given.get("rubric") == "":
        raise Invalid("the Rubric: block is empty; list what must be true when the work is done")
    if "rubric" in given:  # as written, since the indentation of its first item counts too
        given["rubric"] = "\n".join(fields["rubric"].parts)
    if not given["goal"]:
        raise Invalid(f"the goal is missing; write it after /{family}")
    if "budget" in given:
        given["budget"] = _count(given["budget"], f"line {fields['budget'].line}: ")
    if family == "auto-research":
        research = {name: _unwrapped(given.pop(name)) for name in _RESEARCH_LABELS if name in given}
        if missing := [name.capitalize() + ":" for name in _RESEARCH_LABELS[:3] if name not in research]:
            raise Invalid(f"a research run also needs a line for each of {', '.join(missing)}")
        given["research"] = {**research, "direction": research["direction"].lower()}
    try:
        return MissionSpec(kind=_KIND_OF[family], **given)
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None
