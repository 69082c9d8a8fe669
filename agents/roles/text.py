"""Text on its way to or from a model."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def prompt(name: str) -> str:
    return (files("missionlog.agents") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def as_data(value: Any) -> str:
    """JSON on one line, in which nothing can pass for the tag that closes it."""
    return json.dumps(value, ensure_ascii=False).replace("</", "<\\/")


def section(tag: str, body: str | None, **attributes: str) -> str:
    named = "".join(f" {name}={as_data(value)}" for name, value in attributes.items())
    return f"<{tag}{named}>\n{body}\n</{tag}>" if body else ""


def quoted(tag: str, body: str | None, **attributes: str) -> str:
    """A section of prose that a model or a command wrote. It can neither end early nor speak for a person."""
    return section(tag, body and inert(tag, body), **attributes)


def inert(tag: str, text: str) -> str:
    return re.sub(f"<(?=/?(?:{tag}|directive))", "&lt;", text, flags=re.I)


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def clipped(text: str, limit: int, remedy: str = "") -> str:
    """Both ends, as a conclusion tends to come last, and a mark that says what is missing."""
    if len(text) <= limit:
        return text
    start, end = limit // 2, len(text) - limit // 2
    return f"{text[:start]}\n[characters {start} to {end} of {len(text)} are omitted{remedy}]\n{text[end:]}"
