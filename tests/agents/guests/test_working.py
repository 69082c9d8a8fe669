import json
from pathlib import Path

from missionlog.agents.environment import sandbox
from tests.support import messages as model
from tests.support.commands import missionlog
from tests.support.guests import scripted
from tests.support.parts import require
from tests.support.servers import eventually, refusal

WORK = """
say("Hm.", "agent_thought_chunk")
plan(look="completed", mend="in_progress")
update("a_kind_from_the_future")
assert ask("fs/read_text_file", path="/etc/hostname")["error"]["code"] == -32601
run("echo mended > a.txt; env")
say("The token is " + os.environ["LENT"][:5]); say(os.environ["LENT"][5:] + ".")
say('\\n```result\\n{"metrics": {"n": 2}, "artifacts": [{"name": "a", "path": "a.txt"}]}\\n```')
"""
PLAN = """
run("echo planned > plan.txt")
say('Here it is.\\n{"tasks": [\\n{"key": "work", "prompt": "Mend it"}\\n]}\\nThat is all.')
"""
VERDICT = """
assert run("cat a.txt; ls; rm a.txt") == "mended\\na.txt\\n"
pointers = [{"kind": "command", "name": "cat a.txt; ls; rm a.txt"}]
grade = {"id": "c1", "met": True, "evidence": ["work"], "pointers": pointers}
say(json.dumps({"explanation": "Seen.", "criteria": [grade], "verdict": "satisfied"}))
"""


def has_said(transcript, mission, words):
    return lambda: words in json.dumps(transcript(mission, "reply"))


def test_guests_plan_work_and_judge_and_only_the_workers_changes_count(server, start, transcript, monkeypatch):
    monkeypatch.setenv("LENT", "a-lent-secret")
    monkeypatch.setenv("SAME_KEY", server.provider.key)
    roles = {"planner": {"acp": scripted(PLAN)}, "evaluator": {"acp": scripted("say('Looks fine!')", VERDICT)}}
    mission = server.wait(start(scripted(WORK, env=["LENT", "SAME_KEY"]), {"roles": roles}, tasks=[]))

    assert (mission.status, server.provider.requests) == ("satisfied", [])
    assert mission.verdict.criteria[0].pointers[0].confirmed
    [task], directory = mission.tasks, Path(mission.workdir)
    assert (task.result.summary, task.result.metrics) == ("The token is [masked $LENT].", {"n": 2})
    assert [artifact.content for artifact in server.client.artifacts(mission.id)] == ["mended\n"]
    [result] = transcript(mission, "tool_result")
    assert "ANTHROPIC_API_KEY=placeholder-" in result["content"] and "SAME_KEY" not in result["content"]
    shown = json.dumps(transcript(mission))
    assert "[x] look\\n[>] mend" in shown and '"thinking": "Hm."' in shown and "a-lent-secret" not in shown
    recorded = next(event for event in server.client.events(mission.id) if event.name == "FilesChanged")
    assert recorded.data["call"] == result["id"]
    assert [path.name for path in directory.iterdir()] == ["a.txt"]
    server.client.undo(mission.id)
    assert not list(directory.iterdir())


def test_steering_interrupts_a_turn_a_stop_cancels_it_and_repetition_is_a_stall(server, start, transcript):
    waiting = "say('Waiting.'); until_cancelled()"
    steered = start(scripted(waiting, "say('Heard ' + prompt); until_cancelled()", "say(prompt)"))
    stopped = start(scripted("say('Waiting.'); cancelled.wait(); say('Cancelled.')"))
    stalled = start(scripted("while not cancelled.is_set(): run('true')"))

    eventually(has_said(transcript, steered, "Waiting."))
    server.client.steer(steered.id, "Use metric units")
    eventually(has_said(transcript, steered, "Use metric units"))
    server.client.redirect(steered.id, "work", "And be brief")
    summary = server.wait(steered).tasks[0].result.summary
    assert "And be brief" in summary and "metric" not in summary

    eventually(has_said(transcript, stopped, "Waiting."))
    server.client.stop_task(stopped.id, "work")
    eventually(has_said(transcript, stopped, "Cancelled."))
    assert server.wait(stalled, lambda now: now.pause_reason and not now.jobs_running).pause_reason == "stalled"


def test_a_permission_request_is_an_approval_good_for_one_run(server, start, transcript):
    def pending():
        server.wait(mission, lambda now: now.open_approvals)
        [approval] = server.client.approvals(mission.id, "pending")
        return approval

    twice = "run('echo >> runs'); run('echo >> runs')"
    again = "assert 'has approved' in prompt; run('echo >> runs'); run('rm runs'); run('touch b', 'edit')"
    guest = scripted(twice, again, "run('rm runs'); say(prompt)")
    mission = start(guest, {"require_approval": ["shell"], "tools": ["shell"]})
    first = pending()
    assert (first.tool, first.payload["command"]) == ("shell", "echo >> runs")
    server.client.approve(first.id)
    second = pending()
    server.restart()  # so the guest is not running when this one is decided
    server.wait(mission, lambda now: now.tasks[0].status == "blocked")
    server.client.approve(second.id)
    server.client.deny(pending().id, "Keep the evidence")

    mission = server.wait(mission, lambda now: now.settled)
    assert [(path.name, path.read_text()) for path in Path(mission.workdir).iterdir()] == [("runs", "\n\n")]
    [task] = mission.tasks
    assert "Keep the evidence" in task.result.summary and "not been given the tool edit_file" in task.result.summary
    assert task.attempts == 1 and "A replay" not in json.dumps(transcript(mission))


def test_a_crashed_guest_loads_its_conversation_or_is_told_its_last_steps(server, start):
    crash = "if 'status 3' in prompt: say(prompt)\nelse: run('echo half > a.txt'); os._exit(3)"
    loading, forgetful = (
        start(scripted(crash, before=f"CAN_LOAD = {can_load}"), task={"max_attempts": 2}) for can_load in (True, False)
    )
    assert "<goal>" not in server.wait(loading).tasks[0].result.summary
    told = server.wait(forgetful).tasks[0].result.summary
    assert "<goal>" in told and "echo half" in told
    assert Path(forgetful.workdir, "a.txt").exists()


def test_a_goal_is_one_conversation_even_where_the_data_directory_is_in_the_working_directory(with_agents, tmp_path):
    require(sandbox.unavailable())
    server = with_agents(home=tmp_path / "data")
    looks = model.call("read_file", path="data/token")
    server.provider.scripts["evaluator"] = [looks, model.verdict("needs_revision", guidance="More"), model.verdict()]
    server.client.save_agent({"name": "guest", "acp": scripted("say('First.')", "say(run('ls data') + prompt)")})
    summary = server.run(goal="Go", kind="goal", agent="guest", workdir=str(tmp_path)).tasks[0].result.summary
    assert summary.startswith("files\nThis is iteration 2") and "More" in summary
    assert server.provider.of("evaluator")[1].results[0]["is_error"]


def test_run_leaves_when_a_guest_only_waits_for_a_person_who_is_not_there(server, tmp_path):
    server.client.save_agent({"name": "guest", "acp": scripted("run('true')"), "require_approval": ["shell"]})
    left = missionlog(
        "run",
        "Go",
        "--agent",
        "guest",
        cwd=tmp_path,
        env={"MISSIONLOG_URL": server.url, "MISSIONLOG_TOKEN": server.token},
    )
    assert left.code == 3 and "asks to call shell" in left.out
    assert [server.client.mission(row.id).jobs_running for row in server.client.missions()] == [["task-1"]]


def test_a_conflict_goes_back_to_the_guest(server, start):
    server.provider.scripts["guest"] = model.text("Go.").held(gate := model.Gate())
    resolving = "assert 'missionlog conflict' in run('cat a.txt') and '<conflicts>' in prompt; run('echo both > a.txt')"
    mission = start(scripted("run('echo mine > a.txt'); model()", resolving))
    assert gate.arrived.wait(60)
    (file := Path(mission.workdir, "a.txt")).write_text("theirs\n")
    gate.release()
    assert (server.wait(mission).status, file.read_text()) == ("satisfied", "both\n")


def test_only_the_host_admin_names_a_guest_or_lends_a_sign_in(server):
    admin, spec = server.client_with("admin", "acme"), {"goal": "Go", "worker": "external", "evaluator": "external"}
    for profile in ({"acp": {"command": ["sh"]}}, {"roles": {"evaluator": {"acp": "opencode"}}}):
        assert refusal(admin.save_agent, {"name": "mine", **profile}).status == 403
    operator = server.client_with("operator")
    assert operator.start(spec | {"agent": "claude-code", "kind": "goal"})
    assert "lend a workspace" in str(refusal(admin.start, spec | {"agent": "claude-code", "kind": "goal"}))
    assert "signs in" in str(refusal(operator.start, spec | {"agent": "codex", "kind": "goal"}))
    assert "reports no cost" in str(
        refusal(server.client.start, spec | {"agent": "codex", "kind": "goal", "budget": "$5"})
    )
    lent = server.client.save_agent({"name": "codex", "acp": {"like": "codex", "variables": {"A": "b"}}}, "acme")
    assert lent.acp.command == ("codex-acp",) and {"A", "NO_BROWSER"} <= lent.acp.variables.keys()
    assert admin.start(spec | {"agent": "codex", "kind": "goal"})
    assert refusal(admin.save_agent, {"name": "codex"}).status == 403
    server.client.save_agent({"name": "lent", "acp": scripted("say(run('id -un') + str(model()[0]))")}, "acme")
    mission = admin.start({"goal": "Go", "agent": "lent", "kind": "goal"})
    assert admin.wait(mission.id, lambda now: now.tasks[0].ended_at, 90).tasks[0].result.summary == "sandbox\n200"
    for wrong, why in [
        ({"acp": "nobody"}, "there are: claude-code"),
        ({"acp": "codex", "require_approval": ["shell"]}, "never asks"),
        ({"acp": {"command": []}}, "command"),
        ({"roles": {"classifier": {"acp": "opencode"}}}, "only the planner"),
        ({"acp": "opencode", "mcp_servers": {"a": {"command": "a"}}}, "brings its own"),
    ]:
        assert why in str(refusal(server.client.save_agent, {"name": "wrong", **wrong}))
