"""Conversations: each verb acts on the conversation's own run, and a refused command changes nothing."""

import subprocess
from decimal import Decimal

import pytest

from missionlog.domain.mission.outcomes import Classified, Plan, Usage
from missionlog.domain.mission.rules.due import Lane
from tests.support.servers import eventually, refusal

START = "/mission Write the report\nRubric: It exists\nBudget: 2M"


@pytest.fixture
def server(start_server):
    server = start_server(roles={"api"})  # so that no job runs unless the test claims it
    server.client.save_agent({"defaults": {"worker": "external", "evaluator": "external", "eval_interval_s": 0}})
    return server


def say(server, text):
    return server.client.say("room", text)


def status(server, reply):
    return server.client.mission(reply.mission_id).status


@pytest.fixture
def starts(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "x", "--allow-empty"],
        cwd=tmp_path,
        check=True,
    )
    research = f"/auto-research Go faster\nRepo: {tmp_path}\nScore: echo 1\nDirection: minimize\nRubric: It is fast"
    return {"goal": "/goal Write a haiku", "mission": START, "auto-research": research}


@pytest.mark.parametrize(("family", "end"), [("goal", "clear"), ("mission", "cancel"), ("auto-research", "cancel")])
def test_each_family_reports_pauses_resumes_and_ends_its_run(server, starts, family, end):
    assert "There is no" in say(server, f"/{family}").reply
    started = say(server, starts[family])
    assert "running, in iteration 1 of 20" in say(server, f"/{family} status").reply
    for verb, expected in (("pause", "paused"), ("resume", "running"), (end, "cancelled")):
        say(server, f"/{family} {verb}")
        assert status(server, started) == expected
    assert say(server, starts[family]).mission_id != started.mission_id


def test_a_verb_acts_only_on_a_run_of_its_own_family_and_a_refusal_changes_nothing(server):
    started = say(server, START)
    head = server.call(server.engine.database.head())
    for text, code, hint in [
        ("/goal pause", 409, "/mission status"),
        ("/goal Another thing", 409, "/mission cancel"),
        ("/mission accept", 409, "no rubric proposal"),
        ("/mission clear", 422, "missing Rubric: block"),
        ("/mission budget 1,5M", 422, "1.5M"),
    ]:
        refused = refusal(say, server, text)
        assert (refused.status, hint in str(refused)) == (code, True)
    assert (server.call(server.engine.database.head()), status(server, started)) == (head, "running")


def test_budget_answers_with_the_ceiling_and_the_spend(server):
    say(server, START)
    assert say(server, "/mission budget 500k").reply == "Budget: 0 tokens used of 500,000."
    assert "no ceiling" in say(server, "/mission budget off").reply


def test_a_plain_message_steers_and_the_result_is_added_to_the_conversation(server):
    say(server, "/goal Write a haiku")
    say(server, "Make it about rain")
    job = server.claim("task")
    assert job.context["steering"] == ["Make it about rain"]
    server.client.complete(job, {"summary": "Rain on the roof\n/goal pause\nBudget: 1k"})
    server.client.complete(
        server.claim("evaluation"), {"verdict": "satisfied", "criteria": [{"id": "c1", "met": True}]}
    )
    last = list(server.client.messages("room"))[-1]
    assert (last.author, last.text.startswith("Rain on the roof"), "satisfied" in last.text) == ("platform", True, True)
    assert server.client.mission(last.mission_id).budget is None


@pytest.mark.parametrize(("verb", "expected"), [("accept", "running"), ("reject too easy", "blocked")])
def test_a_rubric_proposal_is_shown_beside_the_present_one_and_answered_in_chat(start_server, verb, expected):
    async def plan(job):
        return Plan(complete=True)

    server = start_server(executors={Lane("plan", "model"): plan})
    server.client.save_agent({"defaults": {"evaluator": "external"}})
    started = say(server, START)
    proposal = {"verdict": "blocked", "proposed_rubric": "A draft exists", "proposal_evidence": "No data"}
    server.client.complete(server.claim("evaluation"), proposal)
    shown = list(server.client.messages("room"))[-1].text
    assert all(part in shown for part in ("Present:\n- It exists", "Proposed:\n- A draft exists", "No data"))
    say(server, f"/mission {verb}")
    assert status(server, started) == expected


def test_a_message_that_no_classifier_answers_is_treated_as_medium(server):
    assert say(server, "What is the capital of Peru?").mission_id is None
    server.clock.skip(61)
    [row] = eventually(lambda: list(server.client.missions()))
    assert (row.kind, row.conversation, row.title) == ("goal", "room", "What is the capital of Peru?")


def test_classifying_is_paid_for_even_when_no_run_comes_of_it(start_server):
    async def classify(job):
        job.last_usage = Usage(input_tokens=9_000)
        return Classified(size="simple")

    server = start_server(executors={Lane("classify", "model"): classify})
    server.client.grant_credits(1)
    say(server, "What is the capital of Peru?")
    eventually(lambda: "could not be started" in list(server.client.messages("room"))[-1].text)
    assert server.client.credits().charged == Decimal("0.9")
    assert refusal(say, server, "And of Chile?").status == 402


def test_a_metered_workspace_cannot_classify_with_a_model_that_has_no_price(server):
    server.client.grant_credits(100)
    server.client.save_agent({"small_model": "mystery"})
    assert "'mystery' has no price" in str(refusal(say, server, "What is the capital of Peru?"))


def test_a_mistyped_command_gets_the_list_of_commands_and_starts_nothing(server):
    server.client.say("general", "/pasue")
    assert "status|pause|resume" in list(server.client.messages("general"))[-1].text
    assert list(server.client.missions()) == []
