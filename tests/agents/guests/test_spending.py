import json
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from missionlog.agents.guests.prompt_sizes import PromptSizes, parts_of
from missionlog.agents.guests.screening import limited_to
from tests.support import messages as model
from tests.support.guests import scripted

CALLS = """
image = {"type": "image", "source": {"type": "url", "url": "http://127.0.0.1/a.png"}}
answers = {
    "streamed": model(stream=True, speed="fast", mcp_servers=[{}]),
    "side call": model(model="claude-haiku-4-5"),
    "another model": model(model="claude-opus-5"),
    "another key": model(key="guess"),
    "search": model(tools=[{"type": "web_search_20250305", "name": "web_search"}]),
    "address": model([{"type": "tool_result", "content": [image]}]),
    "nonsense": model(messages=7),
    "too long": model(),
    "refused": model(),
}
say(json.dumps(answers))
"""


@pytest.mark.parametrize("sandbox", [True, False])
def test_the_gateway_counts_each_call_and_passes_on_only_what_the_mission_allows(server, start, sandbox):
    provider, hello = server.provider, model.text("Hello yourself.")
    provider.scripts["guest"] = [hello.cut(), hello, hello, model.error(413), model.error(400, "no such beta")]
    mission = server.wait(start(scripted(CALLS), sandbox=sandbox, budget="$5"))

    answers = json.loads(mission.tasks[0].result.summary)
    assert [status for status, _ in answers.values()] == [200, 200, 403, 401, 403, 403, 400, 400, 400]
    assert answers["streamed"][1].count("event: message_start") == 1  # though the gate made that call twice
    assert json.loads(answers["side call"][1])["content"] == [{"type": "text", "text": "Hello yourself."}]
    assert "prompt is too long" in answers["too long"][1] and "no such beta" in answers["refused"][1]
    assert len(provider.of("guest")) == 5 and not {"speed", "mcp_servers"} & provider.of("guest")[0].body.keys()
    charged = [event.data for event in server.client.events(mission.id) if event.name == "UsageCharged"]
    assert [each["usage"]["model"] for each in charged[1:3]] == ["claude-opus-5-5", "claude-haiku-4-5"]
    estimate_for_the_cut_reply = len("Hello yourself.") // 3 - 1
    assert mission.tokens_used == provider.tokens + estimate_for_the_cut_reply and mission.credits > 0


def test_a_spent_budget_or_a_refused_key_pauses_and_a_resume_goes_on_in_the_conversation(server, start):
    provider = server.provider
    provider.scripts["guest"] = model.text("word " * 1500)
    at_once = "for _ in range(3): threading.Thread(target=model, daemon=True).start()\nwhile True: model()"
    mission = server.wait(start(scripted(at_once, "model()", "say(model()[0])"), budget="$0.20"))
    assert mission.pause_reason == "budget" and 10 < mission.credits <= 20

    provider.outage = model.error(401)
    server.client.set_budget(mission.id, "$5")
    server.client.resume(mission.id)
    assert "does not accept the key" in server.wait(mission).pause_detail

    provider.outage = None
    server.client.resume(mission.id)
    mission = server.wait(mission)
    assert (mission.status, mission.tasks[0].attempts, mission.tasks[0].result.summary) == ("satisfied", 1, "200")
    assert mission.tokens_used == provider.tokens


def test_a_guest_that_signs_in_gets_its_credential_and_hosts_and_waits_out_its_limit(
    server, start, transcript, tmp_path, clock
):
    (credential := tmp_path / "login").write_text(token := "a-token-of-the-guests-own-account")
    resets_at = clock() + timedelta(hours=5)
    first = f"""
assert not any(name.startswith("ANTHROPIC") for name in os.environ)
run("tee seen < {credential}; echo renewed > {credential}; curl -s --noproxy '' {server.url}/health > health")
update("usage_update", used=1, size=9, cost={{"amount": 0.5, "currency": "USD"}}, cumulativeUsage={{"totalTokens": 70}})
raise Refusal(-32003, "Quota exceeded", {{"resetsAt": "{resets_at.isoformat()}"}})
"""
    second = "update('usage_update', used=1, size=9, cost={'amount': 1.25, 'currency': 'USD'}); until_cancelled()"
    sign_in = {"files": [str(credential)], "hosts": [server.url.removeprefix("http://")]}
    mission = start(scripted(first, second, "say('Done.')", sign_in=sign_in), budget="$1")

    waiting = server.wait(mission, lambda now: now.tasks[0].waiting_until)
    assert (waiting.tasks[0].waiting_for, waiting.tasks[0].waiting_until) == ("the guest's usage limit", resets_at)
    assert (waiting.reported.tokens, waiting.reported.credits, waiting.tokens_used) == (70, 50, 0)
    clock.skip(5 * 3600)
    paused = server.wait(mission)
    assert (paused.pause_reason, paused.reported.credits, paused.credits) == ("budget", Decimal(125), 0)

    server.client.set_budget(mission.id, None)
    server.client.resume(mission.id)
    ended = server.wait(mission)
    assert (ended.status, ended.iteration, ended.tasks[0].attempts) == ("satisfied", 1, 1)
    assert (Path(ended.workdir, "seen").read_text(), credential.read_text()) == (token, "renewed\n")
    assert transcript(mission, "tool_result")[0]["content"] == "[masked $login]"
    assert json.loads(Path(ended.workdir, "health").read_text())


def test_what_is_set_aside_for_a_call_follows_the_providers_count_and_thinking_fits_the_reply():
    marked = {"type": "text", "text": "word " * 8000, "cache_control": {"type": "ephemeral"}}
    first = parts_of({"messages": [{"role": "user", "content": [marked]}]})
    second = parts_of({"messages": [{"role": "user", "content": marked["text"]}, {"role": "user", "content": "More"}]})
    sizes = PromptSizes()
    sizes.note("opus", first, 8000)
    assert 8004 < sizes.most_tokens("opus", second) < 8100 < 40_000 < sizes.most_tokens("haiku", second)

    body = {"thinking": {"type": "enabled", "budget_tokens": 16_000}}
    assert limited_to(body, 4000)["thinking"]["budget_tokens"] == 2000 and "thinking" not in limited_to(body, 1024)
