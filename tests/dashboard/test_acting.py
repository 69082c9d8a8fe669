"""Each action, from the click to the server's state."""

from playwright.sync_api import expect

from missionlog.store.tables.schema import parked
from tests.dashboard import scenes
from tests.dashboard.using import badge, button, form, go, group, heading, link, lose_the_answer, section, send_form
from tests.support.ports import free_port


def test_a_mission_is_launched_from_the_form(server, visit):
    server.client.save_agent({"name": "writer", "defaults": {"worker": "external", "max_iterations": 7}})
    server.client.save_channel("team", f"json://127.0.0.1:{free_port()}")
    page = visit()
    button(page, "Start a mission").click()
    for label, choice in {"Agent": "writer", "Priority": "high", "Channel": "team"}.items():
        form(page).get_by_label(label, exact=True).select_option(choice)
    send_form(page, "Launch", Goal="Write the guide", Rubric="- It is short\n- It is right", Budget="1.5M")
    expect(heading(page)).to_have_text("Write the guide")
    expect(badge(page)).to_have_text("Running · 1/7")
    [row] = server.client.missions()
    made = server.client.mission(row.id)
    assert (made.agent, made.priority, made.budget, made.notify) == ("writer", "high", 1_500_000, "team")
    assert [criterion.text for criterion in made.rubric] == ["It is short", "It is right"]


def test_a_proposal_is_edited_and_launched_or_run_as_a_single_agent(server, visit):
    mission, other = scenes.proposed(server), scenes.proposed(server, "Another")
    page = visit(mission)
    button(page, "Edit").click()
    button(group(page, "Task 1"), "Remove task").click()
    button(form(page), "Add task").click()
    group(page, "Task 3").get_by_label("Key").fill("ask")
    group(page, "Task 2").get_by_label("Depends on").fill("ask")
    send_form(page, "Save plan")
    expect(group(page, "Proposed tasks").get_by_role("rowheader")).to_have_text(["Recommend one", "ask"])
    edited = server.client.mission(mission.id).proposal.tasks[0]
    assert (edited.depends_on, edited.max_attempts) == (("ask",), 5)  # what has no field is kept
    button(page, "Launch").click()
    expect(badge(page)).to_have_text("Running")

    go(page, f"mission={other.id}")
    button(page, "Run as a single agent").click()
    expect(badge(page)).to_have_text("Running")
    assert [task.key for task in server.client.mission(other.id).tasks] == ["agent"]


def test_a_mission_is_paused_steered_and_cancelled_and_a_task_is_added_redirected_and_stopped(server, visit):
    mission = scenes.batch(server)
    job = server.claim("task", lease_s=3000)
    page = visit(mission, tab="conversation")
    button(page, "Pause").click()
    expect(badge(page)).to_have_text("Paused")
    button(page, "Resume").click()
    expect(badge(page)).to_have_text("Running")
    button(page, "Budget").click()
    send_form(page, "Save", Tokens_or_money="500k", Most_iterations="30")
    button(page, "Steer").click()
    send_form(page, "Send", Message="Keep it short")
    button(page, "Cancel").click()
    page.get_by_label("Interrupt running tasks").check()
    send_form(page, "Cancel mission", Reason="Not needed")
    expect(badge(page)).to_have_text("Cancelled")
    ended = server.client.mission(mission.id)
    assert (ended.budget, ended.max_iterations, ended.steering) == (500_000, 30, ["Keep it short"])
    assert ended.result.reason == "Not needed"
    assert server.client.heartbeat(job).interrupt

    key = "a b?#&%"  # each of these means something in an address
    mission = scenes.batch(server, tasks=[{"key": key}, {"key": "other"}])
    go(page, f"mission={mission.id}")
    expect(link(group(page, "Task results"), "other")).to_be_visible()
    button(page, "Add task").click()
    send_form(page, "Add task", Key="later", Prompt="Check it", Depends_on=key)
    link(group(page, "Task results"), key).click()
    button(page, "Redirect").click()
    send_form(page, "Redirect", Directive="Use the new figures")
    expect(section(page, "Directives")).to_contain_text("Use the new figures")
    button(page, "Stop").click()
    send_form(page, "Stop task")
    page.keyboard.press("Escape")
    expect(page.locator(".node small")).to_have_text(["Cancelled", "Pending", "Skipped"])


def test_a_rubric_proposal_is_shown_as_a_difference_and_accepted_or_rejected(server, visit):
    mission, other = scenes.with_rubric_proposal(server), scenes.with_rubric_proposal(server)
    page = visit(mission)
    lines = ["The importer has tests", "\u2212The importer reads every file in samples/", "+The importer reads every"]
    expect(page.locator(".difference li")).to_contain_text(lines)
    button(page, "Accept").click()
    expect(section(page, "Rubric")).to_contain_text("valid CSV")
    expect(section(page, "Rubric")).to_contain_text("Not graded yet")  # the old grades were for other criteria

    go(page, f"mission={other.id}")
    button(page, "Reject").click()
    send_form(page, "Reject", Reason="The scans matter")
    expect(badge(page)).to_have_text("Blocked")
    expect(group(page, "Results")).to_contain_text("The scans matter")


def test_a_role_sees_only_the_buttons_that_it_may_use(server, visit):
    mission, _ = scenes.with_rubric_proposal(server), scenes.awaiting_approval(server)
    operator = visit(mission, token=server.client.make_token("operator", "ana").token)
    expect(operator.get_by_role("main").get_by_role("button")).to_have_text(
        ["Resume", "Budget", "Cancel", "Replay", "Reject", "Add task"]  # only the owner or an admin may accept
    )
    auditor = visit(mission, token=server.client.make_token("auditor").token)
    expect(auditor.get_by_role("main").get_by_role("button")).to_have_text(["Replay"])
    for place, shown in {"page=center": "Approve shell?", "page=chat": "Say what you want done"}.items():
        go(auditor, place)
        expect(auditor.get_by_text(shown)).to_be_visible()
        expect(auditor.get_by_role("button")).to_have_count(2)  # the theme, and signing out
    go(auditor, f"token={server.client.make_token('worker').token}")
    expect(auditor.get_by_role("alert")).to_contain_text("role worker cannot read missions")


def test_a_command_whose_answer_was_lost_takes_effect_once_however_often_it_is_sent(server, visit):
    page = visit(expected=["ERR_FAILED"])
    button(page, "Start a mission").click()
    page.route("**/v1/missions?", lose_the_answer, times=1)
    form(page).get_by_label("Goal", exact=True).fill("Write the guide")
    form(page).get_by_label("Show me the plan").check()
    button(form(page), "Launch").click()
    expect(form(page).get_by_role("alert")).to_have_text("The server cannot be reached.")
    send_form(page, "Launch")
    assert len(list(server.client.missions())) == 1
    button(page, "New mission").click()
    form(page).get_by_label("Show me the plan").check()
    send_form(page, "Launch", Goal="Write the guide")
    assert len(list(server.client.missions())) == 2


def test_parked_missions_are_paged_and_one_is_tried_again(server, visit):
    rows = [
        {"stream": f"mission/default/m{n:02}", "workspace": "default", "error": "It broke", "parked_at": 0}
        for n in range(12)
    ]
    server.call(server.engine.database.execute(parked.insert(), rows))
    waiting = section(visit(page="center"), "Waiting for a person")
    expect(button(waiting, "Retry")).to_have_count(10)
    button(waiting, "Show more").click()
    expect(button(waiting, "Retry")).to_have_count(12)
    button(waiting, "Retry").last.click()
    expect(button(waiting, "Retry")).to_have_count(11)
    assert "m11" not in {each.id for each in server.client.parked()}
