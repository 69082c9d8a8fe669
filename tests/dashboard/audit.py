"""What every screen must be: free of serious faults by axe in both themes, no wider than a phone, and open to keys."""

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

# What answers the pointer or scrolls must be a stop for Tab, or be among links that arrow keys move in.
OUT_OF_THE_KEYBOARDS_REACH = """() => {
  const scope = [...document.querySelectorAll("dialog")].findLast((each) => each.contains(document.activeElement));
  const all = [...(scope ?? document.body).querySelectorAll("*")].filter((each) => each.checkVisibility());
  const hasHand = (each) => getComputedStyle(each).cursor === "pointer";
  const isStop = (each) => each.tabIndex >= 0;
  const isAmongArrows = (each) => each.closest(".rows, .conversations, .graph-sheet")
    ?.querySelector("a[href]:not([tabindex='-1'])");
  const scrolls = (each) => /auto|scroll/.test(getComputedStyle(each).overflow)
    && (each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth + 1);
  const faults = all.filter((each) => {
    if (each.matches("a[href], button, input, select, summary, textarea")) return !isStop(each) && !isAmongArrows(each);
    if (hasHand(each)) return !hasHand(each.parentElement);
    return scrolls(each) && ![each, ...each.querySelectorAll("*")].some(isStop);
  });
  return faults.map((each) => each.outerHTML.slice(0, 150));
}"""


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
        assert page.evaluate(OUT_OF_THE_KEYBOARDS_REACH) == [], name
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(size)

    def _save(self, name):
        if folder := os.environ.get("MISSIONLOG_TEST_PICTURES"):
            self._page.screenshot(path=f"{folder}/{name}.png")
