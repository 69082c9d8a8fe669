"""YAML as people write it.

YAML would read `no`, `1.10` and `2030-01-31` as a boolean, a number and a date. Here an unquoted value stays text,
and the field that it lands in converts it.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import yaml

from missionlog.domain.shared.fields import MAX_BODY_BYTES, MAX_JSON_DEPTH, MAX_JSON_VALUES

Place = tuple[str | int, ...]

MAX_DEPTH = MAX_JSON_DEPTH + 4  # room for the fields around a JSON value
_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,20}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?")
_CURLY_QUOTED = re.compile(r"[\u201c\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\u2018([^\u2018]*)\u2019")
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_COMMANDS = ("run", "score", "holdout")
_TOO_DEEP = f"nesting is limited to {MAX_JSON_DEPTH} levels"
_USE_STRAIGHT_QUOTES = 'YAML does not know curly quotes; use straight ones (")'
_QUOTE_THE_OPERATOR = 'put the operator in quotes, as in op: ">="'
# What a line that YAML cannot parse most likely needs. The first that fits is told.
_HINTS = {
    r"^ *[\t\u00a0]": "it is indented with a tab or a no-break space; use spaces",
    r"^```": "remove the ``` lines around the text",
    r"[:-] +[\u201c\u2018]": _USE_STRAIGHT_QUOTES,
    r"\bop: +>": _QUOTE_THE_OPERATOR,
    r"""^[\s-]*\w+: +(?:[*`@%]|[^\s"'{\[].*: )""": (
        "put the value in quotes, as it holds a colon or starts with one of * ` @ %"
    ),
    r"""^[\s-]*\w+: +(?:"[^"]*"|'[^']*'|\[.*\]) *[^\s#]""": (
        "YAML ends the value at its closing quote or bracket; write `|` after the colon, and the value on the next line"
    ),
}


class Fault(Exception):
    def __init__(self, line: int | None, cause: str) -> None:
        self.line, self.cause = line, cause


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        needs_quotes = text.startswith(("\u201c", "\u201e", "\u2018")) or not text.replace("\n", "").isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def written(value: Any) -> str:
    """In a form that reads back as the same value."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._lines: dict[Place, int] = {}
        self._values_left, self._characters_left = MAX_JSON_VALUES + 1, MAX_BODY_BYTES  # the root is not counted

    def line_of(self, place: Sequence[str | int]) -> int | None:
        """Of a field that has been read, or of the nearest around it."""
        outwards = (tuple(place[:length]) for length in range(len(place), 0, -1))
        return next((self._lines[outer] for outer in outwards if outer in self._lines), None)

    def read(self) -> Any:
        try:
            self._scan()
            root = yaml.compose(self._text, _LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            if "nesting depth" in str(error.problem):  # libyaml looks ahead, and so may meet its own limit first
                raise Fault(line, _TOO_DEEP) from None
            began = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
            raise Fault(line, self._likely_cause(line) or f"{error.problem}{began}") from None
        except yaml.reader.ReaderError as error:
            line = self._text.count("\n", 0, self._text.find(chr(error.character))) + 1
            raise Fault(line, f"the control character {chr(error.character)!a} is not allowed") from None
        return None if root is None else self._convert(root, ())

    def _likely_cause(self, line: int) -> str | None:
        lines = self._text.split("\n", line)
        above, at = ("".join(lines[number - 1 : number])[:1000] for number in (line - 1, line))
        if ":\u00a0" in above + at:
            return "here or just above, a no-break space follows a colon; use a space"
        if any(each.lstrip().startswith("//") for each in (lines[0], above, at)):
            return "JSON has no comments; remove the lines that start with //"
        return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, at)), None)

    def _scan(self) -> None:
        """Before the tree is built: that recurses, and would drop a leading `!` from a command without a word."""
        depth = nodes = 0
        for event in yaml.parse(self._text, _LOADER):
            nodes += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            line = event.start_mark.line + 1 if event.start_mark else 1
            self._must_fit(line, depth, nodes <= 2 * MAX_JSON_VALUES + 1)  # a value may have a key
            if getattr(event, "tag", None):
                raise Fault(line, "put a value that starts with ! in quotes; YAML tags are not read")

    def _must_fit(self, line: int, depth: int, is_small: bool) -> None:
        if depth > MAX_DEPTH:
            raise Fault(line, _TOO_DEEP)
        if not is_small:
            raise Fault(line, f"a file is limited to {MAX_JSON_VALUES:,} values and 16 MiB, aliases written out")

    def _convert(self, node: yaml.Node, place: Place, is_compared_exactly: bool = False) -> Any:
        line = node.start_mark.line + 1
        self._values_left -= 1
        self._characters_left -= len(node.value)
        self._must_fit(line, len(place), min(self._values_left, self._characters_left) >= 0)
        if len(place) <= 4:  # deep enough for every field, and it keeps this small
            self._lines.setdefault(place, line)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, place, is_compared_exactly)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*place, index)) for index, item in enumerate(node.value)]
        return self._mapping(node, place)

    def _mapping(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        is_ordered = any(
            key.value == "op" and str(value.value)[:1] in "<>"
            for key, value in node.value
            if isinstance(value, yaml.ScalarNode)
        )
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise Fault(line, "put a value that starts with { or [ in quotes")
            if key.value.startswith("\u00a0"):
                raise Fault(line, "it is indented with a no-break space; use spaces")
            name = key.value if key.style else self._uncurled(key)
            self._characters_left -= len(name)
            if name in own:
                raise Fault(line, f"`{name}` is given twice")
            if len(place) < 4:
                self._lines[*place, name] = line
            if name in _COMMANDS and _lacks_a_bar(key, value):
                raise Fault(line, f"YAML would join these lines into one command; write `{name}: |` to keep them apart")
            own[name] = self._convert(value, (*place, name), not is_ordered)
            if (*place, name) == ("rubric",) and _lacks_a_bar(key, value):  # or a numbered list is one criterion
                own[name] = self._text[value.start_mark.index - value.start_mark.column : value.end_mark.index]
        merged = own.pop("<<", [])
        fields: dict[str, Any] = {}
        for inherited in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise Fault(node.start_mark.line + 1, "`<<` merges only mappings")
            fields |= inherited
        return fields | own

    def _uncurled(self, node: yaml.ScalarNode) -> str:
        """An editor's curly quotes around a whole value were meant as quotes."""
        text: str = node.value
        if quoted := _CURLY_QUOTED.fullmatch(text):
            return quoted[1] or quoted[2] or ""
        if text.count("\u201c") > text.count("\u201d") and text.startswith("\u201c"):
            raise Fault(node.start_mark.line + 1, _USE_STRAIGHT_QUOTES)
        return text

    def _scalar(self, node: yaml.ScalarNode, place: Place, is_compared_exactly: bool) -> Any:
        if node.style == ">" and place[-2:] == ("check", "op"):
            raise Fault(node.start_mark.line + 1, _QUOTE_THE_OPERATOR)
        if node.style:
            return node.value
        text, line = self._uncurled(node), node.start_mark.line + 1
        if re.match(r" #[0-9]", self._text[node.end_mark.index : node.end_mark.index + 3]):
            raise Fault(line, "YAML would drop the text from # on as a comment; put the value in quotes")
        if text != node.value:
            return text
        if text in ("", "~", "null"):
            return None
        if place == ("sandbox",):
            return _SWITCH.get(text.lower(), text)
        if place[:1] == ("metadata",):
            typed = _typed(text)
            return typed if json.dumps(typed) == text.lower() else text
        if place[-2:] == ("check", "value"):
            if is_compared_exactly and re.fullmatch(r"0[0-9]+|[0-9]+\.[0-9]+0", text):
                raise Fault(line, f'write "{text}" in quotes for the text, or {_typed(text)} for the number')
            if re.fullmatch(r"[-+]?[0-9]+[,_][0-9,_.]+", text):
                raise Fault(line, f'write "{text}" in quotes for the text, or the number as in 1500 or 1.5')
            return _typed(text)
        return text


def _lacks_a_bar(key: yaml.Node, value: yaml.Node) -> bool:
    """Unquoted lines that begin under their key. A long value that a program has folded begins beside it."""
    is_unquoted = isinstance(value, yaml.ScalarNode) and not value.style
    return is_unquoted and key.end_mark.line < value.start_mark.line < value.end_mark.line


def _typed(text: str) -> bool | int | float | str:
    """For the fields that take a value of any type."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not _NUMBER.fullmatch(text):
        return text
    with suppress(ValueError):
        return int(text)
    return float(text)
