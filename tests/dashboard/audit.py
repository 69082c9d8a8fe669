"""What every screen must be: free of serious faults by axe in both themes, and no wider than a phone."""

import os

from tests.dashboard.browser import axe_source, missing
from tests.support.parts import require

COLOURS = ["color-contrast", "link-in-text-block"]  # all that differs between the themes
FAULTS = """async (only) => {
  const options = { resultTypes: ["violations"], preload: false, ...(only && { runOnly: only }) };
  const { violations } = await axe.run(options);
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => [id, nodes.slice(0, 3).map(({ html }) => html.slice(0, 150))]);
}"""
OVERFLOWING = """[...document.querySelectorAll(
  "html, main, .top, .list-body, .mission-head, .mission-body, .panel-body, .fields, .messages")]
  .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className)"""


class Audit:
    """With MISSIONLOG_TEST_PICTURES set to a folder, it also saves what it saw there."""

    def __init__(self, page):
        require(missing("npm"))
        self._page = page
        page.evaluate(axe_source())

    def __call__(self, name):
        page, size = self._page, self._page.viewport_size
        self._save(f"{name} wide")
        assert page.evaluate(FAULTS, COLOURS) == [], name
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 390, "height": 844})
        self._save(f"{name} narrow")
        assert (page.evaluate(FAULTS, None), page.evaluate(OVERFLOWING)) == ([], []), name
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(size)

    def _save(self, name):
        if folder := os.environ.get("MISSIONLOG_TEST_PICTURES"):
            self._page.screenshot(path=f"{folder}/{name}.png")
