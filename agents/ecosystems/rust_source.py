"""Rust keeps unit tests and examples inside the source files. This puts the old ones into the new source."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\b[bc]?r(\#*)".*?(?:"\1|\Z)|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.[^'\n]{0,8})'""", re.S
)
_ATTRIBUTES = re.compile(r"(?:\s*+#\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\s*")
_FOR_TESTS = re.compile(r"#\[\s*(?:cfg\(\s*(?:all\(\s*)?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)")
_MODULE = re.compile(r"(?:pub(?:\([^)]*\))?\s+)?mod\s+(\w+)\s*\{")
_DOCUMENTED = re.compile(
    r"(?m)((?:^[ \t]*///.*\n)++)(?:[ \t]*#\[.*\n)*+(?:[^\n/]{0,60}?\b((?:fn|struct|enum|trait|mod) \w+))?"
    r"|((?:^[ \t]*//!.*\n)++)"
)
_MAX_DEPTH = 20


class _Item(NamedTuple):
    text: str  # with the space and comments before it
    is_test: bool
    module: str | None  # its name, if it is a module with a body
    body_start: int


def with_old_tests(before: str, after: str) -> str:
    """`after` itself, if its tests are those of `before`."""
    return _with_old_items(before, _with_old_examples(before, after), 0)


def _with_old_items(before: str, after: str, depth: int) -> str:
    old, new = list(_items(before)), list(_items(after))
    old_tests = [item.text for item in old if item.is_test]
    same = [text.strip() for text in old_tests] == [item.text.strip() for item in new if item.is_test]
    bodies = {item.module: item.text[item.body_start : -1] for item in old if item.module}
    parts = []
    for item in new:
        if item.is_test:
            parts.append(item.text if same else "")
        elif item.module and depth < _MAX_DEPTH:
            body = _with_old_items(bodies.get(item.module, ""), item.text[item.body_start : -1], depth + 1)
            parts.append(f"{item.text[: item.body_start]}{body}}}")
        else:
            parts.append(item.text)
    return "".join(parts) if same else "\n".join(["".join(parts), *old_tests, ""])


def _items(source: str) -> Iterator[_Item]:
    """Cuts the source after each `;` or `}` that is not inside brackets. The pieces add up to the whole."""
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), source)
    start = depth = 0
    for mark in re.finditer(r"\}\s*;|[\[\](){};]", code):
        depth += (mark[0] in "[({") - (mark[0][0] in "])}")
        is_inner_attribute = depth == 0 and mark[0] == "]" and code[start : mark.end()].lstrip().startswith("#!")
        if depth == 0 and (mark[0][-1] in ";}" or is_inner_attribute):
            # A comment that documents the file stays where it is, whatever becomes of the first item.
            first = start + len(code[start : mark.end()]) - len(code[start : mark.end()].lstrip())
            if (comment := source.rfind("//!", start, first)) >= 0 and (cut := source.find("\n", comment, first)) > 0:
                yield _Item(source[start : cut + 1], False, None, 0)
                start = cut + 1
            piece = code[start : mark.end()]
            attributes = _ATTRIBUTES.match(piece)
            head = attributes.end() if attributes else 0
            module = _MODULE.match(piece, head) if piece.endswith("}") else None
            name, body_start = (module[1], module.end()) if module else (None, 0)
            yield _Item(source[start : mark.end()], bool(_FOR_TESTS.search(piece, 0, head)), name, body_start)
            start = mark.end()
    yield _Item(source[start:], False, None, 0)


def _with_old_examples(before: str, after: str) -> str:
    """A comment that held an example goes back, where its item is still there and still has a comment."""
    old = {key: text for key, text, _ in _comments(before) if "```" in text}
    for key, text, start in reversed(list(_comments(after))):
        if key in old and old[key].split("```")[1::2] != text.split("```")[1::2]:
            after = after[:start] + old[key] + after[start + len(text) :]
    return after


def _comments(source: str) -> Iterator[tuple[tuple[str, int], str, int]]:
    seen: Counter[str] = Counter()
    for found in _DOCUMENTED.finditer(source):
        if item := "the file" if found[3] else found[2]:
            seen[item] += 1
            yield (item, seen[item]), found[1] or found[3], found.start()
