import pytest

from missionlog.agents.roles import classifier
from missionlog.domain.conversation.conversation import CLASSIFY_TIMEOUT_S
from tests.support.messages import Gate, answer, by_turn, error, plan, score, task, text
from tests.support.servers import eventually


def mission_of(server, message):
    server.client.say("team", message)
    return server.wait(eventually(lambda: list(server.client.missions()))[0])


def test_a_complex_message_goes_through_proposal_edit_launch_healing_and_summary(api, server):
    api.scripts["classifier"] = answer(size="complex")
    api.scripts["planner"] = plan("survey", task("advise", depends_on=["survey"], workflow="recommendation"))
    api.scripts["worker"] = by_turn(text("They differ."), text("A costs 3 and B costs 5."))
    api.scripts["verifier"] = [score(0.4, "It gives no prices"), score(0.9)]
    api.scripts["summariser"] = text("Choose A, at 3.")
    mission = mission_of(server, "Compare A and B")
    assert (mission.status, api.of("worker")) == ("proposed", [])
    assert [task.workflow for task in mission.tasks] == ["chat", "recommendation"]

    server.client.replace_plan(mission.id, [task("prices"), task("choose", depends_on=["prices"])])
    mission = server.wait(server.client.launch(mission.id))
    assert (mission.status, mission.tasks[0].attempts, mission.result.quality) == ("completed", 2, 0.9)
    assert "It gives no prices" in api.of("worker")[1].last
    assert "A costs 3" in api.of("summariser")[0].text
    assert "Choose A, at 3." in list(server.client.messages("team"))[-1].text
    assert mission.tokens_used == api.tokens


def test_a_simple_message_is_answered_by_one_agent(api, server):
    api.scripts.update(classifier=answer(size="simple"), worker=text("Paris."))
    assert mission_of(server, "What is the capital of France?").tasks[0].result.summary == "Paris."
    assert api.of("classifier")[0].body["model"] == server.settings.small_model
    assert all(fact in api.of("classifier")[0].text for fact in ("an empty directory", "Toolchains on PATH", "network"))


@pytest.mark.parametrize("reply", [text("It depends."), error(429, retry_after=600), error(401)])
def test_a_message_that_cannot_be_classified_is_medium(api, server, reply):
    api.scripts["classifier"] = reply
    assert mission_of(server, "Hello").kind == "goal"


def test_a_message_is_medium_when_the_provider_is_down(api, start_with):
    api.scripts["classifier"] = error(500, retry_after=20)
    assert mission_of(start_with(), "Hello").kind == "goal"
    assert len(api.of("classifier")) == 1


def test_a_classifier_that_is_slow_ends_itself_and_is_billed(api, server, monkeypatch):
    assert mission_of(server, "The first call loads the SDK").settled
    tokens_before = api.tokens
    monkeypatch.setattr(classifier, "TIME_TO_FINISH_S", CLASSIFY_TIMEOUT_S - 2)
    api.scripts["classifier"] = answer(size="complex").held(Gate())
    server.client.say("other", "Hello")
    [row] = eventually(lambda: [row for row in server.client.missions() if row.title == "Hello"])
    mission = server.wait(row)
    assert (mission.kind, mission.tokens_used) == ("goal", api.tokens - tokens_before)


def test_a_summary_is_waited_for_but_not_for_ever(api, server, spec, clock):
    api.scripts["summariser"] = error(500, retry_after=1000)
    mission = server.client.start(spec | {"tasks": [task("a"), task("b")]})
    eventually(lambda: "JobReleased" in server.event_names(mission))
    clock.skip(1001)
    mission = server.wait(mission)
    assert (mission.settled, len(api.of("summariser"))) == (True, 2)
    assert "Done." in mission.result.summary


def test_when_the_summariser_fails_the_tasks_summaries_stand(api, server, spec):
    api.scripts["summariser"] = error(400)
    mission = server.run(**spec | {"tasks": [task("a"), task("b")]})
    assert api.of("summariser") and mission.settled
    assert "Done." in mission.result.summary
