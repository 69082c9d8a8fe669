"""The manual's fenced examples."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks(language, matching="", pages=PAGES):
    """A test parameter for each example that fits. `language` and `matching` are regular expressions."""
    found = [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in pages
        for number, (named, text) in enumerate(BLOCK.findall(page.read_text()))
        if re.fullmatch(language, named) and re.search(matching, text, re.MULTILINE)
    ]
    assert found, f"no {language} example matches {matching!r}"
    return found
