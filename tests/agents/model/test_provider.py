"""What missionlog asks of a provider that describes its models."""

import json

import pytest

from tests.support import messages_models as models
from tests.support.messages import by_turn, call, calls, declined, error, finish, plan, task
from tests.support.servers import eventually

OPUS, FALLBACK, SONNET, HAIKU = models.CLAUDE


@pytest.fixture(autouse=True)
def _described(api):
    api.models = dict(models.CLAUDE)


def asked(api, field):
    return {request.role: request.body.get(field) for request in api.requests}


def charges(server, mission):
    return [event.data for event in server.client.events(mission.id) if event.type.endswith("UsageCharged")]


def test_each_role_has_its_model_with_that_models_limit_effort_and_thinking(api, server, spec):
    roles = {"planner": {"effort": "max"}, "worker": {"model": SONNET, "effort": "low"}}
    server.client.save_agent({"name": "default", "roles": roles})
    api.scripts.update(planner=plan(task("a", workflow="chat"), "b"), worker=finish().thinking("Nothing is left."))
    mission = server.run(**spec | {"tasks": []})
    usual = dict.fromkeys(("planner", "worker", "evaluator", "summariser"))
    assert asked(api, "model") == dict.fromkeys(usual, OPUS) | {"worker": SONNET, "verifier": HAIKU}
    assert asked(api, "max_tokens") == dict.fromkeys(usual, 128_000) | {"verifier": 64_000}
    efforts = {role: (config or {}).get("effort") for role, config in asked(api, "output_config").items()}
    assert efforts == usual | {"planner": "max", "worker": "low", "verifier": None}
    assert "Nothing is left." in json.dumps([entry.data for entry in server.client.transcript(mission.id)])
    assert len(api.lookups) == 3
    assert {(each["usage"]["model"], each["rates"]["output"]) for each in charges(server, mission)} == {
        (OPUS, "20"),
        (SONNET, "10"),
        (HAIKU, "5"),
    }

    api.requests.clear()
    server.run(**spec | {"tasks": [], "model": FALLBACK})
    assert set(asked(api, "model").values()) == {FALLBACK}


def test_a_local_server_is_asked_for_nothing_but_the_plain_api(api, server, spec):
    api.models = None
    assert server.run(**spec).status == "satisfied"
    assert set(api.of("worker")[0].body) == {"model", "max_tokens", "stream", "system", "messages", "tools"}
    assert set(asked(api, "max_tokens").values()) == {16_000}


def test_a_model_that_cannot_be_used_stops_the_mission_before_any_call(api, server, spec):
    api.models["claude-old"] = models.model(lifecycle="retired")
    causes = {
        "does not know model 'claude-opsu-5-5'; it has claude-opus-5-5": {"model": "claude-opsu-5-5"},
        "has retired model 'claude-old'": {"model": "claude-old"},
        f"effort is 'high', and model {HAIKU} takes none": {"model": HAIKU, "effort": "high"},
    }
    for cause, evaluator in causes.items():
        server.client.save_agent({"name": "default", "roles": {"evaluator": evaluator}})
        mission = server.run(**spec)
        assert (mission.pause_reason, api.requests) == ("provider", []) and cause in mission.pause_detail


def test_a_lookup_that_fails_is_made_again_for_the_next_job(api, server, spec):
    api.outage = error(500)
    mission = server.client.start(spec)
    eventually(lambda: api.turned_away)
    api.outage = None
    assert server.wait(mission).status == "satisfied"
    assert asked(api, "max_tokens")["evaluator"] == 128_000


def test_a_declined_conversation_goes_on_with_the_fallback_and_both_are_charged(api, server, spec):
    work = by_turn(call("list_files").thinking(), call("list_files"), finish())
    api.scripts["worker"] = lambda request: declined() if request.turn and request.body["model"] == OPUS else work
    mission = server.run(**spec)
    tried = [OPUS, OPUS, FALLBACK, FALLBACK]
    assert (mission.status, [request.body["model"] for request in api.of("worker")]) == ("satisfied", tried)
    assert [each["usage"]["model"] for each in charges(server, mission)][:4] == tried
    assert mission.tokens_used == api.tokens


@pytest.mark.parametrize(("category", "tried"), [("bio", [OPUS, SONNET]), ("reasoning_extraction", [OPUS])])
def test_at_most_one_other_model_is_asked(api, server, spec, category, tried):
    server.client.save_agent({"name": "default", "fallback_model": SONNET})
    api.scripts["worker"] = declined(category)
    [work] = server.run(**spec | {"rubric": []}).tasks
    assert "declined" in work.error and [request.body["model"] for request in api.of("worker")] == tried


def test_the_cache_is_refreshed_while_a_command_runs(api, start_with, spec, tmp_path):
    server = start_with(refresh_cache_s=0.1)
    api.scripts["worker"] = by_turn(call("shell", command="until [ -e go ]; do sleep 0.02; done"), finish())
    mission = server.client.start(spec | {"budget": "5M", "strict_budget": True})
    eventually(lambda: len(api.refreshes) >= 2)
    (tmp_path / "go").touch()
    mission = server.wait(mission)
    written = api.of("worker")[0].usage["cache_creation_input_tokens"]
    assert [request.usage["cache_read_input_tokens"] for request in api.refreshes[:2]] == [written, written]
    assert (mission.status, mission.tokens_used) == ("satisfied", api.tokens)


def test_a_task_that_has_waited_caches_for_an_hour_at_that_price(api, server, spec):
    api.scripts["worker"] = by_turn(call("wait", reason="the build", signal="go"), finish())
    mission = server.wait(server.client.start(spec), lambda mission: mission.tasks[0].status == "blocked")
    server.client.signal(mission.id, "go")
    before, after = (each["usage"] for each in charges(server, server.wait(mission))[:2])
    assert before["cache_write_1h_tokens"] == 0 and after["cache_write_1h_tokens"] == after["cache_write_tokens"] > 0


def test_a_workers_old_results_are_cleared_and_a_judges_are_not(api, start_with, spec, tmp_path):
    (tmp_path / "large.txt").write_text("a line of the large file\n" * 215)
    reads = [call("read_file", path="large.txt", offset=line) for line in range(1, 41)]
    api.scripts["worker"] = by_turn(calls(*reads[:30]), calls(*reads[30:]), finish())
    mission = start_with(context_tokens=120_000).run(**spec)
    assert (mission.status, api.of("handover")) == ("satisfied", [])
    assert models.CLEARED in api.of("worker")[-1].text and asked(api, "context_management")["evaluator"] is None


def test_a_strict_budget_need_not_cover_the_models_whole_limit(api, server, spec):
    api.scripts["worker"] = [finish().truncated(), finish()]
    assert server.run(**spec, budget="100k", strict_budget=True).status == "satisfied"
    first, again = (request.body["max_tokens"] for request in api.of("worker"))
    assert 16_000 <= first < 25_000 and again >= 2 * first
