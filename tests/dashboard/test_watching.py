"""What each view shows, and how it keeps up."""

import time

from playwright.sync_api import expect
from pytest import approx

from tests.dashboard import scenes
from tests.dashboard.audit import OVERFLOWING, Audit
from tests.dashboard.using import badge, button, fact, form, go, group, heading, link, rows, section


def test_the_list_selects_the_newest_and_is_toggled_searched_and_filtered(server, visit):
    page = visit()
    expect(page.locator(".vacant")).to_contain_text("missionlog run")
    server.client.save_agent({"name": "writer"})
    scenes.judged(server, "Fix the build", "It builds")
    expect(heading(page)).to_have_text("Fix the build")
    scenes.finished(server, "An old one")
    scenes.batch(server, "Write the guide", agent="writer")
    expect(page.locator("a.row")).to_contain_text(["Write the guide", "Running · 1/20defaultjust now"])
    expect(heading(page)).to_have_text("Fix the build")  # a newer one does not take the selection

    page.get_by_label("Search missions").fill("build")
    expect(rows(page)).to_have_text(["Fix the build"])
    page.get_by_label("Search missions").fill("")
    page.get_by_label("Filter by agent").select_option("writer")
    expect(heading(page)).to_have_text("Write the guide")
    button(page, "Switch theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    expect(rows(page)).to_have_text(["Write the guide"])
    link(page, "HISTORY").click()
    link(page, "Clear the filters").click()
    expect(heading(page)).to_have_text("An old one")


def test_a_mission_shows_its_rubric_graph_charts_and_past(server, visit):
    mission = scenes.in_third_iteration(server)
    page = visit(mission)
    expect(section(page, "Goal")).to_contain_text("Checkout has slowed")
    marks = section(page, "Rubric").get_by_role("img")
    assert [mark.get_attribute("aria-label") for mark in marks.all()] == ["Unmet", "Met", "Unmet"]
    expect(section(page, "Latest verdict")).to_contain_text("Check c1 (Checkout answers within 300 ms at p95) fails")
    profile, index, cache, _, replay, report = (node.bounding_box()["x"] for node in page.locator(".node").all())
    assert profile < index == cache < replay < report
    assert page.locator(".edges path").first.get_attribute("d").count("M") == 8
    expect(page.locator(".node.blue")).to_have_text("Cache tax rates Running · 60%")

    link(page, "Progress").click()
    expect(page.get_by_role("figure", name="Tokens")).to_contain_text("980K of 2M")
    dots = page.get_by_role("figure", name="p95_ms").get_by_role("img")
    expect(dots).to_have_count(3)
    assert [dot.get_attribute("title")[-3:] for dot in dots.all()] == ["910", "460", "335"]
    expect(section(page, "Verdicts by iteration").locator(".card")).to_contain_text(["460 ms", "910 ms"])
    expect(page.locator(".grades").first.get_by_role("listitem")).to_have_text([each["text"] for each in scenes.RUBRIC])

    button(page, "Replay").click()
    first_verdict = server.event_names(mission).index("VerdictRecorded") + 1
    page.get_by_role("slider").fill(str(first_verdict))
    expect(section(page, "Verdicts by iteration").locator(".card")).to_have_count(1)
    expect(dots).to_have_count(1)
    expect(button(page, "Pause")).to_have_count(0)
    page.get_by_role("slider").press("Home")
    expect(page.locator(".replay")).to_contain_text("Version 1 of")
    button(page, "Replay").click()
    expect(badge(page)).to_have_text("Running · 3/20")


def test_results_artifacts_transcripts_stalls_and_experiments_are_shown(server, api, visit, tmp_path):
    finished = scenes.finished(server, summary="Nine began with a deploy.")
    page = visit(finished)
    expect(link(page, "HISTORY")).to_have_attribute("aria-current", "true")
    expect(fact(group(page, "Results"), "Tokens")).to_have_text("60K")
    expect(group(page, "Task results").get_by_role("row")).to_contain_text(["Summary", "All 14", "Nine began"])
    link(page, "Artifacts").click()
    page.get_by_text("digest.md").click()
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_text() == "Nine began with a deploy."

    worked = scenes.worked_by_model(server, api)
    go(page, f"mission={worked.id}&tab=transcript")
    expect(page.locator("summary")).to_contain_text(["read_filenotes.mdFailed", "write_file", "finish"])
    server.client.purge(worked.id)
    expect(page.get_by_text("This entry's content was purged.").first).to_be_visible()

    go(page, f"mission={scenes.stalled(server).id}&tab=feed")
    expect(page.locator(".feed .warning")).to_contain_text("[STALL WARNING]")

    research = scenes.researched(server, api, tmp_path)
    go(page, f"mission={research.id}&tab=experiments")
    nodes = group(page, "Experiment tree").locator(".node")
    expect(nodes).to_contain_text(["Baseline · 1", "Kept · 2", "Dropped · 0", "Kept · 3"])
    baseline, double, undo, triple = (node.bounding_box()["x"] for node in nodes.all())
    assert baseline < double < undo == triple
    audit = Audit(page)
    audit("experiments")
    link(page, "Progress").click()
    dots = page.get_by_role("figure", name="Best score so far").get_by_role("img")
    expect(dots).to_have_count(4)
    assert [dot.get_attribute("title")[-1] for dot in dots.all()] == ["1", "2", "2", "3"]
    scores, costs = (group(page, "Measurements").locator(f"td:nth-child({column})") for column in (3, 5))
    expect(scores).to_have_text(["2", "0", "3"])
    spent = float(research.tasks[-1].credits)
    assert spent > 0.01
    assert [float(each) for each in costs.all_inner_texts()] == [0, 0, approx(spent, abs=0.005)]
    audit("research")
    link(group(page, "Measurements"), "undo").click()
    assert "number=2" in page.url  # not its key, which a later experiment may take
    expect(section(page, "Command")).to_contain_text("echo 0")


def test_the_command_center_shows_cards_what_waits_and_spend(server, visit):
    page = visit(page="center")
    expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
    for scene in (scenes.finished, scenes.proposed, scenes.with_rubric_proposal, scenes.stalled):
        scene(server)
    expect(section(page, "Active").get_by_role("link")).to_have_count(3)
    expect(fact(section(page, "Recent"), "Tasks")).to_have_text("2/2")
    expect(fact(section(page, "Recent"), "Artifacts")).to_have_text("1")
    expect(section(page, "Waiting for a person").get_by_role("link")).to_contain_text(["Proposed", "rubric proposal"])
    expect(section(page, "Stall warnings")).to_contain_text("Fix the flaky upload test")
    expect(page.get_by_role("figure", name="Tokens a day").locator("figcaption")).to_contain_text("60K")


def test_a_flood_of_events_costs_few_reads_and_leaves_typing_focus_and_scroll_alone(server, visit):
    mission = scenes.wide(server, 100)
    page = visit(mission)
    page.get_by_label("Find a task").fill("t9")
    scrolled = group(page, "Overview").evaluate("body => (body.scrollTop = 200, body.scrollTop)")
    button(page, "New mission").click()
    page.keyboard.type("Half a th")
    reads, began = [], time.monotonic()
    page.on("request", lambda request: f"/{mission.id}?" in request.url and reads.append(request))
    for number in range(150):
        server.client.signal(mission.id, f"s{number}")
    server.client.pause(mission.id)
    server.client.resume(mission.id)
    server.client.stop_task(mission.id, "t99")
    expect(page.locator(".legend")).to_contain_text("Cancelled · 1")
    assert 1 <= len(reads) <= 2 + (time.monotonic() - began) / 0.15  # a slower machine only allows more
    page.keyboard.type("ought")
    expect(form(page).get_by_label("Goal")).to_have_value("Half a thought")
    expect(page.get_by_label("Find a task")).to_have_value("t9")
    assert group(page, "Overview").evaluate("body => body.scrollTop") == scrolled == 200


def test_it_catches_up_after_the_server_restarts_and_rows_keep_their_order_under_the_pointer(server, visit):
    mission, _ = scenes.batch(server, "Older"), scenes.batch(server, "Newer")
    page = visit(mission, expected=["net::ERR_"])
    expect(page.get_by_role("status")).to_have_text("Live")
    rows(page).first.hover()
    server.stop()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    expect(badge(page)).to_have_text("Running")
    server.start()
    server.client.pause(mission.id)
    expect(badge(page)).to_have_text("Paused")
    expect(page.locator("a.row")).to_contain_text(["Newer", "Paused"])
    server.client.resume(mission.id)
    expect(badge(page)).to_have_text("Running")


def test_long_text_fits_a_phone(server, visit):
    word = "w" * 200
    mission = scenes.judged(server, word, [word], title=word, tasks=[scenes.task(word, word)])
    server.client.ask_approval(server.claim("task", mission), word, {word: word})
    page = visit(options={"viewport": {"width": 360, "height": 740}})
    rows(page).click()
    for opener, shown in (
        ("Overview", "pre"),
        ("Feed", ".feed"),
        ("Back to the list", ".row"),
        ("Command center", "pre"),
    ):
        link(page, opener).click()
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate(OVERFLOWING) == [], opener
