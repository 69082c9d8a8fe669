"""The manual names every setting, and its links lead somewhere."""

import re

import pytest

from missionlog.app.settings import Settings
from tests.support.manual import BLOCK, PAGES


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = [field.validation_alias or f"MISSIONLOG_{name.upper()}" for name, field in Settings.model_fields.items()]
    assert [name for name in names if name not in manual] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
