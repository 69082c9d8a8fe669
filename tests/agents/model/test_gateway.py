from dataclasses import replace
from datetime import timedelta

import pytest

from missionlog.agents.providers.anthropic.platforms import client_for
from missionlog.agents.providers.config import ModelConfig
from tests.support.messages import Gate, by_turn, call, error, finish, plan, task, text, verdict
from tests.support.servers import EXTERNAL, eventually


def test_every_token_that_is_billed_is_counted(api, server, spec):
    api.scripts["worker"] = by_turn(call("list_files").thinking(), finish().thinking())
    api.scripts["planner"] = plan("a", task("b", workflow="chat"))
    mission = server.run(**spec | {"tasks": []})
    assert mission.status == "satisfied"
    assert {request.role for request in api.requests} == {"planner", "worker", "verifier", "evaluator", "summariser"}
    assert mission.tokens_used == api.tokens


def test_a_long_task_reads_its_input_from_the_cache_and_logs_only_what_is_new(api, server, spec, tmp_path, home):
    (tmp_path / "large.txt").write_text("a line of the large file\n" * 900)
    steps = [call("report_progress", percent=turn).thinking(f"Turn {turn}") for turn in range(98)]
    api.scripts["worker"] = by_turn(call("read_file", path="large.txt"), *steps, finish())
    mission = server.run(**spec)
    turns = api.of("worker")
    assert (mission.status, len(turns)) == ("satisfied", 100)

    first = [request.usage for request in turns[:50]]
    read = sum(usage["cache_read_input_tokens"] for usage in first)
    assert read / sum(sum(usage.values()) - usage["output_tokens"] for usage in first) >= 0.9

    server.stop()
    stored = sum(file.stat().st_size for file in home.glob("missionlog.db*"))
    assert stored < sum(len(request.text) for request in turns) / 3


def test_a_refused_key_pauses_the_mission_and_costs_no_iteration_or_task(api, server, spec):
    api.scripts["evaluator"] = error(401, "invalid x-api-key")
    mission = server.run(**spec)
    assert (mission.pause_reason, mission.iteration) == ("provider", 1)
    assert "ANTHROPIC_API_KEY" in mission.pause_detail

    api.scripts["evaluator"] = verdict()
    mission = server.wait(server.client.resume(mission.id))
    assert (mission.status, mission.iteration, len(api.of("worker"))) == ("satisfied", 1, 1)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (error(402, "no payment method"), "billing"),
        (error(403), "permission"),
        (error(404), "claude-opus"),
        (error(429, code="enforced_spend_limit_reached", retry_after=5), "spend limit"),
        (error(405), "does not speak the Messages API"),
        (error(501), "does not speak the Messages API"),
        (finish().breaking("billing_error"), "billing"),
        (error(400, "You have reached your specified API usage limits"), "usage limits"),
    ],
)
def test_an_error_that_will_not_pass_pauses_the_mission_and_is_named(api, server, spec, reply, cause):
    api.scripts["worker"] = reply
    mission = server.run(**spec)
    assert (mission.pause_reason, len(api.requests)) == ("provider", 1)
    assert cause in mission.pause_detail


def test_a_metered_mission_makes_no_call_to_a_model_that_has_no_price(api, server):
    server.client.grant_credits(100)
    server.client.save_agent({"name": "local", "model": "unpriced"})
    mission = server.client.start({"goal": "Do it", "rubric": "It is done", "agent": "local", **EXTERNAL})
    server.client.complete(server.claim("plan", mission), {"tasks": [{"key": "a", "worker": "model"}]})
    mission = server.wait(mission)
    assert (mission.pause_reason, api.requests) == ("provider", []) and "'unpriced'" in mission.pause_detail


def test_with_no_key_the_pause_says_what_to_set(api, start_with, spec):
    mission = start_with(api_key=None, base_url=None).run(**spec)
    assert mission.pause_reason == "provider"
    assert "set ANTHROPIC_API_KEY" in mission.pause_detail


@pytest.mark.parametrize("url", ["127.0.0.1", "http://127.0.0.1:port"])
def test_a_base_url_that_is_no_address_is_named(start_with, spec, url):
    assert "set ANTHROPIC_BASE_URL" in start_with(base_url=url).run(**spec).pause_detail


def test_an_empty_base_url_in_the_environment_is_not_taken_for_an_address(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "")
    assert client_for(ModelConfig(api_key="unused")).base_url.scheme == "https"


@pytest.mark.parametrize(
    ("written", "pause"), [(" {}\r\n", None), ("\u201c{}\u201d", "provider"), ("a\n{}", "provider")]
)
def test_a_key_as_people_paste_it_works_or_is_named(api, start_with, spec, written, pause):
    mission = start_with(api_key=written.format(api.key)).run(**spec)
    assert mission.pause_reason == pause
    assert "ANTHROPIC_API_KEY" in mission.pause_detail if pause else mission.status == "satisfied"


def test_the_key_is_not_recorded_though_a_file_or_an_error_holds_it(api, server, spec, tmp_path, home):
    (tmp_path / "notes.txt").write_text(f"KEY={api.key}")
    api.scripts["worker"] = by_turn(call("read_file", path="notes.txt"), error(401, f"bad key {api.key}"))
    mission = server.run(**spec)
    assert "bad key [redacted]" in mission.pause_detail
    assert "KEY=[redacted]" in api.requests[-1].last
    server.stop()
    assert not any(api.key.encode() in file.read_bytes() for file in home.glob("missionlog.db*"))


@pytest.mark.parametrize("status", [429, 529])
def test_a_rate_limit_is_a_visible_wait_that_uses_no_attempt(api, server, spec, clock, status):
    api.scripts["worker"] = [error(status, retry_after=600), finish()]
    before = clock()
    mission = server.wait(server.client.start(spec), lambda mission: mission.tasks[0].status == "blocked")
    assert before + timedelta(0, 600) <= mission.tasks[0].waiting_until <= clock() + timedelta(0, 601)
    assert all("provider" in wait for wait in mission.waiting_for) and mission.waiting_for
    assert len(api.requests) == 1

    clock.skip(601)
    mission = server.wait(mission)
    assert (mission.status, mission.tasks[0].attempts, len(api.of("worker"))) == ("satisfied", 1, 2)


def test_a_stream_that_is_not_the_apis_is_a_passing_fault(api, start_with, spec):
    events = [
        b"<html>",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"type": "message_delta"}',
        b'{"type": "message_delta", "delta": {}, "usage": {"output_tokens": -1}}',
        b'{"type": "content_block_delta", "index": 9, "delta": {"type": "text_delta", "text": "a"}}',
        b'{"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "finish"}}',
        b'{"type": "content_block_start", "index": 9, "content_block": {"type": "text", "text": 5}}',
    ]
    api.scripts["worker"] = [*(replace(finish("Wrong"), garbage=event) for event in events), finish("Right")]
    [task] = start_with(first_pause_s=0.001).run(**spec).tasks
    assert (task.attempts, task.result.summary) == (1, "Right")


def test_a_cancelled_stream_is_charged(api, server, spec):
    api.scripts["worker"] = text("half a reply").held(gate := Gate())
    mission = server.client.start(spec)
    eventually(gate.arrived.is_set)
    mission = server.wait(server.client.cancel(mission.id, cascade=True))
    assert mission.tokens_used == api.tokens > 0


def test_text_that_cannot_be_stored_breaks_nothing(api, server, spec):
    bad = "a\0b\ud800c"
    odd = call("report_progress", percent=1, note=bad, huge=2**80).saying(bad).thinking(bad)
    api.scripts.update(worker=by_turn(odd, finish(bad)), evaluator=verdict(explanation=bad), summariser=text(bad))
    mission = server.run(**spec | {"tasks": [{"key": "a"}, {"key": "b"}]})
    assert mission.status == "satisfied"
    assert mission.tasks[0].result.summary == mission.verdict.explanation == mission.result.summary == "a\ufffdb\ufffdc"


def reservations(server, mission):
    return [event.data["tokens"] for event in server.client.events(mission.id) if event.type.endswith("TokensReserved")]


def test_under_a_strict_budget_only_the_calls_that_fit_start(api, start_with, spec):
    server, _ = start_with(max_tokens=1000), start_with(max_tokens=1000)
    spending = {"key": "spend", "worker": "external"}
    ready = [{"key": f"t{number}", "prompt": "Work", "depends_on": ["spend"]} for number in range(5)]
    api.scripts["worker"] = finish().held(gate := Gate())
    mission = server.client.start(spec | {"tasks": [spending, *ready], "budget": "3M", "strict_budget": True})
    server.client.complete(server.claim("task", mission), {}, usage={"input_tokens": 2_970_000})

    eventually(lambda: "JobReleased" in server.event_names(mission))
    reserved = reservations(server, mission)
    assert 0 < len(reserved) < 5 and sum(reserved) <= 30_000
    eventually(lambda: len(api.requests) == len(reserved))
    gate.release()
    mission = server.wait(mission)
    assert mission.tokens_used == 2_970_000 + api.tokens <= mission.budget


def test_a_call_never_uses_more_than_was_set_aside_for_it(api, server, spec, tmp_path):
    (tmp_path / "wide.txt").write_text("漢字" * 900)
    api.scripts["worker"] = [error(500), call("read_file", path="wide.txt"), finish()]
    mission = server.run(**spec, budget="1M", strict_budget=True)
    reserved = reservations(server, mission)
    answered = api.requests[1:]  # the first one's reservation stands for its retry
    assert all(sum(request.usage.values()) <= tokens for request, tokens in zip(answered, reserved, strict=True))
