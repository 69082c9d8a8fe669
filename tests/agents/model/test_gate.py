"""Missions under a rate limit, an outage and a ceiling on credits, through the real SDK."""

import pytest

from missionlog.agents.providers import gate
from tests.support.messages import Gate, Reply, error, finish, plan, task
from tests.support.messages_limits import RateLimit
from tests.support.servers import eventually

WAITS = {"TaskBlocked", "JobReleased", "MissionDelayed", "MissionPaused"}
FAULTS = {
    "500": error(500),
    "529": error(529),
    "429": error(429),
    "cut": finish().cut(),
    "overloaded inside the stream": finish().breaking(),
}


def blocked(mission):
    return mission.tasks[0].status == "blocked"


def test_missions_under_a_rate_limit_all_end_with_few_refusals_and_no_event_for_a_wait(api, start_with, spec):
    server = start_with(first_pause_s=0.2)
    api.rate_limit = RateLimit(10, burst_s=0.3, says_when=False)
    missions = [server.wait(mission) for mission in [server.client.start(spec) for _ in range(12)]]
    assert {mission.status for mission in missions} == {"satisfied"}
    assert 0 < api.turned_away < len(api.requests)
    assert not any(WAITS & set(server.event_names(mission)) for mission in missions)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_short_fault_is_waited_out_with_no_event_and_what_it_cost_is_charged(api, server, spec, fault):
    api.scripts["worker"] = [FAULTS[fault]] * 5 + [finish()]
    mission = server.run(**spec)
    assert (mission.status, mission.tasks[0].attempts, len(api.of("worker"))) == ("satisfied", 1, 6)
    assert mission.tokens_used >= api.tokens
    assert not WAITS & set(server.event_names(mission))


def test_a_silent_connection_is_given_up_before_it_costs_an_attempt(api, server, spec, monkeypatch):
    server.run(**spec)  # loads the SDK
    monkeypatch.setattr(gate, "SHORTEST_SILENCE_S", 0)
    monkeypatch.setattr(gate, "SHARE_FOR_WAITING", 0.95)
    api.scripts["worker"] = [finish().held(Gate()), finish()]
    mission = server.run(**spec | {"tasks": [task("work", timeout_s=30, max_attempts=1)]})
    assert (mission.status, len(api.of("worker"))) == ("satisfied", 3)


def test_a_long_outage_gives_one_notice_and_the_mission_goes_on_when_the_provider_does(api, server, spec, clock):
    api.outage = error(503, "we are down", retry_after=100)
    mission = server.client.start(spec | {"tasks": [task("work", timeout_s=100, max_attempts=1)]})
    for tries in range(1, 5):
        clock.skip(101 if tries > 1 else 0)
        eventually(lambda tries=tries: server.event_names(mission).count("TaskBlocked") >= tries)
        assert server.event_names(mission).count("MissionDelayed") == (1 if tries > 1 else 0)
    assert any("we are down" in wait for wait in server.client.mission(mission.id).waiting_for)

    api.outage = None
    clock.skip(101)
    mission = server.wait(mission, lambda mission: mission.settled)
    assert (mission.status, mission.tasks[0].attempts, mission.waiting_for) == ("satisfied", 1, [])


def test_time_spent_waiting_is_given_back_to_the_task(api, start_with, spec, clock):
    def fail_slowly(request):
        clock.skip(60)
        return error(500)

    server = start_with(lease_s=1000)
    api.scripts["worker"] = [fail_slowly] * 4 + [finish()]
    mission = server.run(**spec | {"tasks": [task("work", timeout_s=100, max_attempts=1)]})
    assert (mission.status, len(api.of("worker"))) == ("satisfied", 5)


def test_a_planner_that_waits_for_the_provider_is_not_nudged(api, start_with, spec, clock):
    def fail_slowly(request):
        clock.skip(60)
        return error(500)

    server = start_with(lease_s=1000)
    api.scripts["planner"] = [fail_slowly] * 4 + [plan("work")]
    mission = server.run(**spec | {"tasks": [], "nudge_after_s": 100})
    assert mission.status == "satisfied" and "PlannerNudged" not in server.event_names(mission)


def test_a_job_that_is_handed_back_keeps_nothing_of_a_strict_budget(api, server, spec, clock):
    api.scripts["worker"] = [error(429, retry_after=600), finish()]
    mission = server.wait(server.client.start(spec | {"budget": "1M", "strict_budget": True}), blocked)
    reserved = [event.data["tokens"] for event in server.client.events(mission.id) if event.name == "TokensReserved"]
    assert reserved[0] > 0 and reserved[1:] == [0]


def test_a_stream_that_keeps_failing_midway_is_bounded_by_the_budget(api, start_with, spec):
    api.scripts["worker"] = finish().breaking()
    mission = start_with(first_pause_s=0.001).run(**spec, budget=5000)
    assert mission.pause_reason == "budget" and len(api.requests) < 10


def test_a_server_that_answers_with_a_web_page_pauses_the_mission(api, server, spec):
    api.scripts["worker"] = Reply(page=b"<html>Please sign in</html>")
    mission = server.run(**spec)
    assert (mission.pause_reason, len(api.requests)) == ("provider", 1)
    assert "does not speak the Messages API" in mission.pause_detail


def test_a_plan_that_the_credits_cut_short_pauses_the_mission_and_costs_no_nudge(api, server, spec):
    def long_plan(request):
        return plan("work") if request.body["max_tokens"] == 16_000 else plan("work").stopping("max_tokens")

    api.scripts["planner"] = long_plan
    server.client.grant_credits(30)
    mission = server.run(**spec | {"tasks": []})
    assert (mission.pause_reason, len(api.requests), mission.tokens_used) == ("credits", 1, api.tokens)

    server.client.grant_credits(1000)
    mission = server.wait(server.client.resume(mission.id))
    assert mission.status == "satisfied" and "PlannerNudged" not in server.event_names(mission)
