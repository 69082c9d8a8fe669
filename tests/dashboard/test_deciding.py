"""An action lands on what the person saw, and all that waits for them can be reached."""

import re

from playwright.sync_api import expect

from tests.dashboard import scenes
from tests.dashboard.audit import Audit
from tests.dashboard.using import (
    badge,
    button,
    fact,
    form,
    go,
    group,
    heading,
    link,
    lose_the_answer,
    section,
    send_form,
)
from tests.support.messages import Gate, answer, call, finish, plan, text
from tests.support.servers import eventually

# A second click that the browser does not count as one, as by touch, in the instant in which the button arrives.
CLICK_THE_NEXT = """() => new MutationObserver((_, observer) => {
  const buttons = [...document.querySelectorAll("button")].filter((each) => each.textContent === "Approve");
  if (buttons.length === 1) requestAnimationFrame(() => (buttons[0].click(), (window.clicked = true)));
  if (buttons.length === 1) observer.disconnect();
}).observe(document.body, { childList: true, subtree: true })"""


def test_approvals_are_shown_as_they_will_run_and_a_double_click_approves_one(server, visit):
    payload = {"command": 'rm "a b"\necho report\u202efdp.exe', "account": 2**63 - 1, "amount": 1.0}
    first = scenes.awaiting_approval(server, payload)
    second = scenes.awaiting_approval(server, {"path": "a.py", "old": "x = 1\ny = 2", "new": "x = 3"})
    page = visit(page="center")
    expect(button(page, "Approve")).to_have_count(2)
    assert page.locator("pre").all_inner_texts() == [
        'rm "a b"\necho report\\u202efdp.exe',
        str(2**63 - 1),
        "1.0",
        "a.py",
    ]
    expect(page.locator("del, ins")).to_have_text(["x = 1", "y = 2", "x = 3"])
    expect(button(page, "Approve").last).to_be_enabled()
    page.evaluate(CLICK_THE_NEXT)
    button(page, "Approve").first.dblclick()
    page.wait_for_function("() => window.clicked")
    button(page, "Deny").click()
    send_form(page, "Deny", Reason="Not on staging")
    decided = {each.mission_id: (each.status, each.reason) for each in server.client.approvals()}
    assert decided == {first.id: ("approved", ""), second.id: ("denied", "Not on staging")}


def test_a_form_sends_only_what_changed_is_refused_when_stale_and_belongs_to_its_mission(server, visit):
    client, mission, other = server.client, scenes.proposed(server), scenes.batch(server, "Another")
    page = visit(mission, expected=["status of 409", "ERR_FAILED"])
    button(page, "Budget").click()
    client.set_budget(mission.id, "1M")
    send_form(page, "Save", Most_iterations="30")
    expect(fact(page, "Tokens")).to_contain_text("1M")
    button(page, "Budget").click()
    client.set_budget(mission.id, "2M")
    form(page).get_by_label("Tokens").fill("3M")
    page.keyboard.press("Enter")
    expect(form(page).get_by_role("alert")).to_contain_text("the budget was changed")
    page.keyboard.press("Escape")
    button(page, "Edit").click()
    client.replace_plan(mission.id, [{"key": "theirs"}])
    button(form(page), "Save plan").click()
    expect(form(page).get_by_role("alert")).to_contain_text("the plan was changed")
    now = client.mission(mission.id)
    assert (now.budget, now.max_iterations, [task.key for task in now.tasks]) == (2_000_000, 30, ["theirs"])

    go(page, f"mission={other.id}")
    expect(heading(page)).to_have_text("Another")
    expect(form(page)).to_have_count(0)
    slow = []
    page.route("**/budget?", lambda route: slow.append(route), times=1)
    button(page, "Budget").click()
    form(page).get_by_label("Tokens").fill("5M")
    with page.expect_request("**/budget?"):
        page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    button(page, "Add task").click()
    form(page).get_by_label("Key").fill("half written")
    slow[0].continue_()
    expect(fact(page, "Tokens")).to_contain_text("5M")
    expect(form(page).get_by_label("Key")).to_have_value("half written")
    page.keyboard.press("Escape")

    page.route("**/pause?", lose_the_answer, times=1)
    button(page, "Pause").click()
    expect(badge(page)).to_have_text("Paused")
    client.resume(other.id)
    button(page, "Pause").click()
    expect(badge(page)).to_have_text("Paused")


def test_a_spent_budget_a_refused_host_and_a_task_that_outlasts_a_cancel_are_dealt_with(server, visit):
    mission = scenes.batch(server, tasks=[{"key": "a"}, {"key": "b"}, {"key": "c"}], budget=100)
    server.client.complete(server.claim("task"), {}, scenes.usage(200))
    scenes.refuse_host(server, mission, "packages.test")
    page = visit(mission, expected=["status of 409", "status of 422"])
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("the budget is spent")
    button(page, "Dismiss").click()
    button(page, "Budget").click()
    form(page).get_by_label("Tokens").fill("1,5M")
    page.keyboard.press("Enter")
    expect(form(page).get_by_role("alert")).to_contain_text("cannot read '1,5M' as a budget")
    send_form(page, "Save", Tokens_or_money="1.5M")
    expect(page.get_by_text("The budget has been raised")).to_be_visible()
    expect(page.get_by_text(re.compile("is spent|· budget"))).to_have_count(0)
    button(page, "Resume").click()

    button(page, "Allow packages.test").click()
    send_form(page, "Allow")
    expect(page.get_by_text("packages.test")).to_have_count(0)
    assert "HostAllowed" in server.event_names(mission)

    jobs = [server.claim("task", lease_s=3000) for _ in "bc"]
    button(page, "Cancel").click()
    send_form(page, "Cancel mission")
    expect(badge(page)).to_have_text("Cancelled · 2 still running")
    Audit(page)("after a cancel")
    link(group(page, "Task results"), "b").click()
    button(page, "Stop").click()
    send_form(page, "Stop task")
    page.keyboard.press("Escape")
    button(group(page, "1 task still running, and spending"), "Stop running tasks").click()
    expect(badge(page)).to_have_text("Cancelled")
    assert all(server.client.heartbeat(job).interrupt for job in jobs)


def test_the_command_center_reaches_the_oldest_of_many_and_keeps_spend_on_its_day(server, visit):
    client, stalled = server.client, scenes.stalled(server)
    busy = scenes.batch(server, "Send the mail", [{"key": f"t{n}"} for n in range(102)], max_parallel=102)
    server.clock.skip(-2 * 86_400)
    old = scenes.batch(server, "An old one", [{"key": "a"}, {"key": "b"}])
    client.complete(server.claim("task", old), {}, scenes.usage(60_000))
    server.clock.skip(2 * 86_400)
    client.complete(server.claim("task", old), {}, {"model": "unheard-of", "input_tokens": 5})
    for number, job in enumerate(client.claim("task", mission_id=busy.id, limit=102)):
        client.ask_approval(job, "mail", f"letter {number}")

    page = visit(page="center")
    waiting = section(page, "Waiting for a person")
    expect(waiting.locator("pre")).to_have_text([f"letter {n}" for n in range(20)])
    button(waiting, "Show more").click()
    expect(waiting.locator("pre")).to_have_text([f"letter {n}" for n in range(40)])
    expect(section(page, "Stall warnings")).to_contain_text(stalled.title)
    bars = page.get_by_role("figure", name="Tokens a day").locator(".bars > span")
    assert [bar.get_attribute("title").split(": ")[1] for bar in bars.all()[-3:]] == ["60K", "0", "5"]
    partial = re.compile(r"^[1-9][\d.]* \(partial\)$")
    expect(fact(page, "Credits spent")).to_have_text(partial)
    go(page, f"mission={old.id}")
    expect(fact(page, "Credits")).to_have_text(partial)


def test_a_chat_keeps_its_agent_its_memory_its_reasons_and_its_proposal(server, api, visit):
    server.client.save_agent({"name": "careful", "instructions": "Mind the step"})
    api.scripts.update(classifier=answer(size="simple"), worker=finish("It is **Lima**."))
    page = visit(page="chat")
    log, message = page.get_by_role("log"), page.get_by_label("Message", exact=True)

    def say(words):
        message.fill(words)
        message.press("Control+Enter")
        expect(message).to_have_value("")

    page.get_by_label("Agent").select_option("careful")
    page.reload()
    say("What is the capital of Peru?")
    expect(log.locator(".markdown strong")).to_have_text("Lima")
    api.scripts["worker"] = call("give_up", reason="The census is not online")
    say("How many live there?")
    expect(log).to_contain_text("The census is not online")
    asked = api.of("worker")[-1]
    assert "It is **Lima**." in asked.text and "capital of Peru" in api.of("classifier")[-1].text
    assert {row.agent for row in server.client.missions()} == {"careful"}

    summing_up = Gate()
    api.scripts.update(classifier=answer(size="complex"), planner=plan("a", "b"), worker=finish())
    api.scripts["summariser"] = text("Both are compared.").held(summing_up)
    say("Compare two cities")
    button(group(page, "Proposed plan"), "Launch").click()
    eventually(summing_up.arrived.is_set)
    say("Compare two more")
    expect(group(page, "Proposed plan")).to_be_visible()
    summing_up.release()
    expect(log).to_contain_text("Both are compared.")
    audit = Audit(page)
    audit("chat")
    button(group(page, "Proposed plan"), "Cancel").click()
    send_form(page, "Cancel mission")
    expect(log).to_contain_text("ended as cancelled")

    button(page, "New conversation").click()
    expect(page.get_by_label("Agent")).to_have_value("default")
    page.evaluate("for (const key in sessionStorage) if (/agent/.test(key)) delete sessionStorage[key]")
    page.get_by_role("navigation", name="Conversations").get_by_role("link", name="capital of Peru").click()
    expect(page.get_by_label("Agent")).to_have_value("careful")  # as for anybody else who opens it
    log.get_by_role("link").click()
    link(page, "Conversation").click()
    expect(page.locator(".message.user").last).to_contain_text("Compare two more")
    audit("a mission's conversation")
    [first] = server.client.missions(q="capital")
    server.client.send("POST", f"/missions/{first.id}/erase", {"copies": "keep"})
    expect(page.locator(".message.user").first).to_contain_text("How many live there?")


def test_a_schedule_is_added_paused_and_deleted(server, visit):
    page = visit(page="schedules", expected=["status of 422"])
    button(page, "New schedule").click()
    form(page).get_by_label("Goal").fill("Write the digest")
    form(page).get_by_label("When").fill("every day")
    page.keyboard.press("Enter")
    expect(form(page).get_by_role("alert")).to_contain_text("cron")
    audit = Audit(page)
    audit("a new schedule")
    send_form(page, "Add schedule", When="30 6 1 1 *", Time_zone="Europe/Berlin")
    card = group(page, "Write the digest")
    expect(fact(card, "When")).to_have_text("30 6 1 1 * in Europe/Berlin")
    audit("schedules")
    button(card, "Pause").click()
    expect(button(card, "Resume")).to_be_visible()
    assert [(each.paused, each.mission.kind) for each in server.client.schedules()] == [(True, "goal")]
    button(card, "Delete").click()
    send_form(page, "Delete")
    expect(page.get_by_text("No schedules")).to_be_visible()
