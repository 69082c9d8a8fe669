"""Nothing here touches the pointer. `Audit` checks on each screen that nothing is out of the keyboard's reach."""

import re

from playwright.sync_api import expect

from missionlog.agents.environment import sandbox
from tests.dashboard import scenes
from tests.dashboard.audit import Audit
from tests.dashboard.using import badge, button, form, go, group, heading, link, rows, section
from tests.support.messages import by_turn, call, finish
from tests.support.parts import require

MOST_STOPS = 60
FOCUS_IS_SHOWN = """() => document.activeElement !== document.body && document.activeElement.checkVisibility()
  && getComputedStyle(document.activeElement).outlineStyle !== "none" """


def tab_to(target, key="Tab", most=MOST_STOPS):
    """A small `most` shows that the focus was left near the target."""
    element, page = target.element_handle(), target.page
    for _ in range(most + 1):
        if element.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press(key)
    raise AssertionError(f"{most} presses of {key} did not reach {target}")


def use(target, key="Tab", most=MOST_STOPS):
    tab_to(target, key, most)
    expect(target).to_be_enabled()
    target.page.keyboard.press("Enter")


def keeps_focus(page, gone):
    expect(gone).to_be_hidden()
    page.wait_for_function(FOCUS_IS_SHOWN)


def test_missions_are_found_steered_and_ended_and_the_focus_is_never_lost(server, visit):
    scenes.proposed(server, "First")
    for goal in ("Second", "Third"):
        scenes.batch(server, goal)
    page = visit()
    keys, audit = page.keyboard, Audit(page)
    expect(heading(page)).to_have_text("Third")
    keys.press("j")
    expect(heading(page)).to_have_text("Second")
    use(button(page, "Pause"), most=1)  # the list is one stop, however long it is
    expect(button(page, "Resume")).to_be_focused()
    keys.press("n")
    expect(form(page).get_by_label("Goal")).to_be_focused()
    keys.press("Escape")
    keeps_focus(page, form(page))
    expect(button(page, "Resume")).to_be_focused()
    use(button(page, "Cancel"), most=2)
    keys.press("Enter")
    keeps_focus(page, button(page, "Budget"))
    use(link(page, "Conversation"), most=12)
    expect(page.get_by_text("No messages")).to_be_visible()
    audit("no messages")

    keys.type("/ir")
    expect(rows(page)).to_have_text(["Third", "First"])
    expect(page).to_have_url(re.compile("q=ir"))
    use(page.locator("a.row").first, most=1)
    expect(heading(page)).to_have_text("Third")
    page.set_viewport_size({"width": 390, "height": 844})
    page.get_by_label("Back to the list").press("Enter")
    expect(page.locator("a.row").first).to_be_focused()
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(heading(page)).to_have_text("First")
    keeps_focus(page, section(page, "Missions"))

    use(button(page, "Edit"), most=20)
    audit("editing a plan")
    use(button(group(page, "Task 1"), "Remove task"), most=6)
    keeps_focus(page, group(page, "Task 1"))
    tab_to(group(page, "Task 2").get_by_label("Depends on"), most=3)
    keys.press("Backspace")
    keys.press("Control+Enter")
    keeps_focus(page, form(page))
    expect(group(page, "Proposed tasks").get_by_role("rowheader")).to_have_count(1)
    use(button(page, "Launch"), "Shift+Tab", most=2)
    keeps_focus(page, group(page, "Proposed plan"))
    expect(badge(page)).to_have_text("Running")


def test_approvals_graphs_charts_and_long_transcripts_are_worked_by_keys(server, visit):
    for _ in range(2):
        scenes.awaiting_approval(server)
    page = visit(page="center")
    keys, approve = page.keyboard, button(page, "Approve")
    expect(approve).to_have_count(2)
    use(approve.first)
    keeps_focus(page, approve.nth(1))
    expect(group(page, "Approve shell?")).to_be_focused()  # and not its button, so Enter again decides nothing
    use(button(page, "Deny"), most=3)
    keys.press("Enter")
    keeps_focus(page, approve)
    assert sorted(each.status for each in server.client.approvals()) == ["approved", "denied"]

    go(page, f"mission={scenes.in_third_iteration(server).id}&tab=progress")
    chart = page.get_by_role("figure", name="p95_ms")
    expect(page.get_by_role("figure", name="Tokens")).to_be_visible()
    tab_to(chart.get_by_role("group"))
    keys.press("ArrowLeft")
    expect(chart).to_contain_text("Iteration 2: 460")

    wide = scenes.wide(server, 100)
    go(page, f"mission={wide.id}")
    tab_to(page.locator(".dense .node").first)
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        keys.press(key)
    expect(page.get_by_role("dialog", name=re.compile(r"^t2\d$"))).to_be_visible()
    keys.press("Escape")
    keeps_focus(page, page.get_by_role("dialog"))
    tab_to(page.get_by_label("Find a task"), most=1)
    Audit(page)("a large graph")

    # Far below the view, the last call has not been drawn.
    words = ("reply", {"content": [{"type": "text", "text": "A long line. " * 160}]})
    scenes.commit(server, scenes.recording(wide, "task-1", [words] * 13))
    scenes.commit(server, scenes.turns(wide, "task-1", [13]))
    page.set_viewport_size({"width": 390, "height": 844})
    use(link(page, "Transcript"), "Shift+Tab")
    tab_to(button(page, "Follow"), most=6)
    expect(page.locator(".entry").first).to_be_visible()
    keys.press("Tab")
    expect(page.get_by_text("make 13")).to_be_visible()
    use(page.locator("summary"), most=1)
    expect(page.get_by_text("built part 13.")).to_be_visible()


def send(page, name):
    use(button(form(page), name))
    keeps_focus(page, form(page))


def test_files_are_uploaded_and_changes_are_undone_and_continued_by_keys(server, api, visit):
    require(sandbox.unavailable())
    api.scripts["worker"] = by_turn(call("shell", command="cp given.txt copy.txt"), finish())
    page = visit()
    keys = page.keyboard
    use(button(page, "Start a mission"))
    expect(form(page).get_by_label("Goal")).to_be_focused()
    keys.type("Copy the file")
    with page.expect_file_chooser() as chooser:
        use(form(page).get_by_label("Files"))
    chooser.value.set_files({"name": "given.txt", "mimeType": "text/plain", "buffer": b"given\n"})
    send(page, "Launch")
    expect(badge(page)).to_have_text("Satisfied")
    [mission] = server.client.missions()
    assert b"".join(server.client.file(mission.id, "copy.txt")) == b"given\n"

    use(link(page, "Changes"))
    for name, is_undone in (("Undo", True), ("Redo", False)):
        use(button(page, name))
        send(page, name)
        assert bool(server.client.mission(mission.id).undone) is is_undone

    use(button(page, "Continue"), "Shift+Tab")
    expect(form(page).get_by_label("Goal")).to_be_focused()
    keys.type("Copy it again")
    send(page, "Continue")
    expect(heading(page)).to_have_text("Copy it again")


def test_a_schedule_is_added_paused_and_deleted_by_keys(server, visit):
    page = visit(page="schedules")
    use(button(page, "New schedule"))
    for label, text in (("Goal", "Write the digest"), ("When", "30 6 1 1 *")):
        tab_to(form(page).get_by_label(label))
        page.keyboard.press("Control+A")
        page.keyboard.type(text)
    send(page, "Add schedule")
    card = group(page, "Write the digest")
    use(button(card, "Pause"))
    expect(button(card, "Resume")).to_be_focused()
    assert [each.paused for each in server.client.schedules()] == [True]
    use(button(card, "Delete"), most=2)
    send(page, "Delete")
    assert not list(server.client.schedules())
