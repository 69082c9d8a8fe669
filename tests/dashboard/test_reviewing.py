"""Reading what a mission did: its changes, evidence, transcript and reports."""

import re
from base64 import b64encode

from playwright.sync_api import expect

from missionlog.agents.environment import sandbox
from tests.dashboard import scenes
from tests.dashboard.audit import Audit
from tests.dashboard.using import badge, button, fact, form, go, group, heading, link, section, send_form
from tests.support.guests import scripted
from tests.support.messages import finish
from tests.support.parts import require


def is_shown(image, width=240):
    expect(image).to_have_js_property("naturalWidth", width)


def test_changes_are_read_traced_to_calls_and_evidence_downloaded_undone_and_purged(server, api, visit, tmp_path):
    require(sandbox.unavailable())
    mission = scenes.mended(server, api, tmp_path)
    page = visit(mission)
    audit = Audit(page)
    link(section(page, "Rubric"), "file vat.py:3-3").press("Enter")
    expect(page.locator(".panel .marked")).to_have_text("return round(net * 1.2, 2)")
    audit("a cited file")
    page.keyboard.press("Escape")
    link(page, "command grep round vat.py").click()
    expect(page.locator(".entry .fold[open]").first).to_contain_text("return round(net * 1.2, 2)")
    page.go_back()
    section(page, "Rubric").locator("a[href*='check=']").click()
    expect(fact(section(page, "Checks"), "Now")).to_contain_text("1 fixed, 1 still passing")
    page.go_back()
    link(page, "test test_rounds_to_cents").click()
    expect(section(page, "Checks").locator("tbody tr")).to_have_text([re.compile("rounds_to_cents.*Failed.*Passed")])
    page.get_by_label("Find a test").fill("")
    expect(section(page, "Checks").locator("tbody td")).to_have_text(["Failed", "Passed", "Passed", "Passed"])

    files, vat = page.get_by_role("list", name="Changed files").get_by_role("link"), group(page, "vat.py")
    expect(files).to_have_text(["NEWS", "copy.png", "vat.py"])
    expect(vat.locator("del, ins")).to_have_text(["return net * 1.2", "return round(net * 1.2, 2)"])
    is_shown(page.get_by_role("img", name="copy.png"))
    audit("changes")
    with page.expect_download() as download:
        button(page, "Download").press("Enter")
    assert download.value.path().read_bytes() == b"".join(server.client.diff(mission.id))
    link(vat, "fix · edit_file").press("Enter")
    expect(page.locator(".entry.target")).to_be_focused()
    expect(page.locator(".entry.target ins")).to_have_text("round(net * 1.2, 2)")
    expect(page.locator(".entry strong", has_text="never rounds")).to_be_visible()
    expect(page.get_by_text("Thinking: The chart may show")).to_be_visible()
    is_shown(page.get_by_role("img", name="chart.png"))
    audit("a transcript")

    go(page, f"mission={mission.id}&tab=changes&at={server.event_names(mission).index('TaskCompleted') + 1}")
    expect(files).to_have_text(["vat.py"])
    expect(button(page, "Undo")).to_have_count(0)
    button(page, "Replay").click()
    expect(files).to_have_count(3)
    page.get_by_label("Whose changes").press("ArrowDown")
    expect(files).to_have_text(["vat.py"])
    page.keyboard.press("ArrowDown")
    expect(files).to_have_text(["NEWS", "copy.png"])
    button(page, "Undo").click()
    send_form(page, "Undo")
    assert not (tmp_path / "NEWS").exists() and "round" in (tmp_path / "vat.py").read_text()
    button(page, "Redo").click()
    send_form(page, "Redo")
    assert (tmp_path / "NEWS").exists()

    server.client.purge(mission.id)
    expect(page.get_by_text("The contents of the files were purged.")).to_be_visible()
    expect(page.get_by_text("Prices are rounded.")).to_have_count(0)


def test_files_are_uploaded_with_a_previewed_rubric_and_the_mission_is_continued(server, api, visit):
    page = visit()
    button(page, "Start a mission").click()
    form(page).get_by_label("Rubric").fill("It is short\nIt is right")
    expect(group(page, "Criteria").get_by_role("listitem")).to_have_count(1)
    button(page, "Make each line a criterion").click()
    expect(group(page, "Criteria").get_by_role("listitem")).to_have_text(["It is short", "It is right"])
    given = {"a b#.csv": b"1,2\n", "logo.png": scenes.png()}
    form(page).get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "text/html", "buffer": content} for name, content in given.items()]
    )
    api.scripts["worker"] = finish("Here it is: ![The logo](logo.png)")
    send_form(page, "Launch", Goal="Describe the files")
    expect(badge(page)).to_have_text("Satisfied")
    [first] = server.client.missions()
    assert {name: b"".join(server.client.file(first.id, name)) for name in given} == given
    is_shown(page.get_by_role("img", name="The logo"))

    button(page, "Continue").click()
    send_form(page, "Continue", Goal="Now translate it")
    expect(heading(page)).to_have_text("Now translate it")
    link(page, "The earlier mission").click()
    expect(heading(page)).to_have_text("Describe the files")


def test_markdown_is_rendered_safely_loads_nothing_from_elsewhere_and_goes_with_a_purge(server, api, visit):
    elsewhere = f"{api.url}/tracker.png"  # another origin
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><image href="{elsewhere}"/></svg>'
    report = (
        f"{scenes.SUMMARY}\n\n![far]({elsewhere}) ![near](chart.png) ![drawn](drawn.svg) [site]({elsewhere})\n"
        f"[run](javascript:alert(1)) [switch](#token=x) [own]({server.url}/#token=x) <img src=x onerror=y> List<Item>"
    )
    artifacts = [
        {"type": "report", "name": "report.md", "content": report},
        {"name": "chart.png", "content": b64encode(scenes.png()).decode(), "encoding": "base64"},
        {"name": "drawn.svg", "content": drawing},
    ]
    mission = scenes.batch(server)
    server.client.complete(server.claim("task"), {"summary": scenes.SUMMARY, "artifacts": artifacts})
    page, requested = visit(mission), []
    page.context.route(re.compile("tracker"), lambda route: (requested.append(route.request.url), route.abort()))
    expect(group(page, "Results").get_by_role("heading")).to_have_text("Rounding is mended")
    link(page, "Artifacts").click()
    page.get_by_text("report.md").click()
    shown = page.locator(".fold .markdown")
    expect(shown.get_by_role("cell")).to_have_text(["rounding", "passes"])
    expect(shown.get_by_role("link")).to_contain_text(["[image: far]", "site"])
    assert {each.get_attribute("href") for each in shown.get_by_role("link").all()} == {elsewhere}
    expect(shown).to_contain_text("run switch own <img src=")
    expect(shown).to_contain_text("List<Item>")
    is_shown(shown.get_by_role("img", name="near"))
    is_shown(shown.get_by_role("img", name="drawn"), 7)
    page.locator("summary", has_text="chart.png").click()
    is_shown(page.get_by_role("img", name="chart.png"))
    Audit(page)("artifacts")
    assert requested == []
    server.client.purge(mission.id)
    expect(page.locator(".markdown, .picture")).to_have_count(0)


def test_a_long_transcript_is_followed_to_its_end_searched_and_narrowed(server, visit):
    mission = scenes.batch(server, tasks=[{"key": "long"}, {"key": "short"}])
    server.claim("task", lease_s=3000)
    short = server.claim("task", lease_s=3000)
    scenes.commit(server, scenes.turns(mission, "task-1", range(300)))
    scenes.commit(server, scenes.turns(mission, "task-2", [9000]))
    server.client.complete(short)
    page = visit(mission, tab="transcript")
    expect(page.get_by_text("make 299", exact=True)).to_be_in_viewport()
    scenes.commit(server, scenes.turns(mission, "task-1", range(300, 320)))
    expect(page.get_by_text("make 319", exact=True)).to_be_in_viewport()
    expect(page.get_by_text("No result")).to_have_count(0)
    group(page, "Transcript").press("Home")
    expect(button(page, "Follow")).to_have_attribute("aria-pressed", "false")

    page.get_by_label("Search the transcript").fill("BUILT part 150.")  # in a result that was never drawn
    expect(page.locator(".entry summary")).to_have_text(["shellmake 150"])
    page.get_by_label("Search the transcript").fill("")
    page.get_by_label("Task", exact=True).select_option(label="short")
    expect(page.locator(".entry summary")).to_have_text(["shellmake 9000"])
    go(page, f"mission={mission.id}&tab=transcript&job=task-1&call=call-250")
    expect(page.locator(".entry.target .fold[open]")).to_be_in_viewport()


GUEST = """
def used(name, kind, content, **fields):
    update("tool_call", toolCallId=name, title=name, kind=kind, status="completed", content=content, **fields)

plan(**{f"step {number}": "pending" for number in range(6)})
say("A **list")
time.sleep(0.7)
say(" of two**:\\n- one\\n- two")
fenced = {"type": "text", "text": "```console\\n2 passed\\n```"}
used("run", "execute", [{"type": "content", "content": fenced}], rawInput={"why": "To see", "command": "pytest"})
image = {"type": "image", "mimeType": "image/png", "data": IMAGE}
used("look", "read", [{"type": "content", "content": image}], rawInput={"file_path": os.path.abspath("chart.png")})
used("mend", "edit", [{"type": "diff", "path": "a.py", "oldText": 'x = "1"', "newText": 'x = "2"'}])
"""


def test_a_guests_words_plan_calls_and_images_read_as_a_built_in_agents_do(server, visit, tmp_path):
    require(sandbox.unavailable())
    image = b64encode(scenes.png()).decode()
    server.client.save_agent({"name": "guest", "acp": scripted(GUEST, before=f"IMAGE = {image!r}")})
    mission = server.run(goal="Mend it", agent="guest", workdir=str(tmp_path), tasks=[{"key": "a", "prompt": "Do"}])
    page = visit(mission, tab="transcript")
    expect(page.get_by_text("[ ] step 5")).to_be_visible()
    expect(page.locator(".markdown strong")).to_have_text("list of two")  # which was recorded in two pieces
    calls = page.locator(".entry summary")
    expect(calls).to_have_text(["shellpytest", "read_filechart.png", "edit_filemend"])
    is_shown(page.get_by_role("img", name="chart.png"))
    calls.first.click()
    expect(page.locator(".fold .prose")).to_have_text("2 passed")
    calls.last.click()
    expect(page.locator("del, ins")).to_have_text(['x = "1"', 'x = "2"'])


def test_each_link_opens_the_task_that_it_means_when_a_key_is_used_again(server, visit):
    client, mission = server.client, scenes.in_third_iteration(server)
    client.add_task(mission.id, {"key": "profile", "title": "Profile checkout"})
    page = visit(mission)
    rows = group(page, "Task results").get_by_role("rowheader").filter(has_text="Profile")
    expect(rows).to_have_text(["Profile checkout #1", "Profile checkout #2", "Profile checkout #8"])
    link(section(page, "Rubric"), "profile").last.click()
    expect(section(page, "Result")).to_contain_text("Batching halved the latency.")
    page.keyboard.press("Escape")
    link(group(page, "Task results"), "Index cart_items").click()
    link(fact(page, "Depends on"), "profile").click()
    expect(page.get_by_role("dialog", name="Profile checkout #2")).to_be_visible()
    page.keyboard.press("Escape")
    link(page, "Feed").click()
    expect(page.get_by_text("Check c1 (Checkout answers within 300 ms at p95) fails")).to_have_count(2)
    page.get_by_role("link", name="Task profile completed").last.click()
    expect(section(page, "Result")).to_contain_text("N+1 query")
