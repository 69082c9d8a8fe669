import json

import pytest

from missionlog.agents import shell
from missionlog.agents.environment import sandbox
from missionlog.agents.environment.scratch import Scratch
from tests.support.hosts import write
from tests.support.parts import require
from tests.support.sandboxed import has_ended, next_approvals, start_sandboxed
from tests.support.servers import eventually


def batch(*commands, **task):
    return {"goal": "Run it", "tasks": [{"key": f"t{n}", "run": run, **task} for n, run in enumerate(commands)]}


def writes_result(text):
    return f"printf '%s' '{text}' > $MISSIONLOG_RESULT"


def output(server, mission):
    return "".join(entry.data["text"] for entry in server.client.transcript(mission.id) if entry.kind == "output")


def test_with_no_result_file_the_summary_is_the_end_of_the_output(server):
    mission = server.run(**batch("seq 5000"))
    summary = mission.tasks[0].result.summary
    assert summary.startswith("[… earlier output omitted") and summary.endswith("4999\n5000")
    assert output(server, mission).split() == [str(number) for number in range(1, 5001)]


def test_the_result_file_may_have_a_bom_and_its_usage_counts_even_when_the_command_fails(server):
    result = json.dumps({"summary": "made", "metrics": {"n": 2}, "usage": {"input_tokens": 7, "output_tokens": 3}})
    mission = server.run(**batch(writes_result("\ufeff" + result), writes_result(result) + "; echo why; exit 4"))
    done, failed = mission.tasks
    assert (done.result.summary, done.result.metrics, done.tokens) == ("made", {"n": 2}, 10)
    assert (failed.error, failed.attempts, failed.tokens) == ("the command exited with status 4\nwhy", 3, 30)


@pytest.mark.parametrize("ending", ["timeout", "stop", "cascade", "shutdown"])
def test_usage_counts_however_a_command_is_cut_short(server, tmp_path, clock, home, ending):
    command = "test -e began && exit; " + writes_result('{"usage": {"input_tokens": 7}}') + "; touch began; sleep 600"
    mission = server.client.start(batch(command, timeout_s=600) | {"workdir": str(tmp_path)})
    eventually((tmp_path / "began").exists)
    {
        "timeout": lambda: clock.skip(601),
        "stop": lambda: server.client.stop_task(mission.id, "t0"),
        "cascade": lambda: server.client.cancel(mission.id, cascade=True),
        "shutdown": server.restart,
    }[ending]()
    assert server.wait(mission, lambda mission: mission.settled and mission.tokens_used).tokens_used == 7
    assert not list((home / "scratch").iterdir())


@pytest.mark.parametrize("then", ["another engine starts", "a task is tried again"])
def test_the_files_of_a_killed_engines_task_are_removed_and_those_in_use_are_not(server, home, then):
    in_use = Scratch(home)
    left = [write(folder, {"context.json": "private"}) for folder in (in_use.path, home / "scratch/unlocked")]
    if then == "another engine starts":
        server.restart()
    else:
        server.run(**batch("false", max_attempts=2))
    assert [folder.exists() for folder in left] == [True, False]
    in_use.remove()


def test_a_bad_result_file_fails_the_attempt_and_names_the_cause(server, tmp_path):
    (tmp_path / "canary").write_text('{"summary": "canary"}')
    causes = {
        writes_result("{nope"): "not valid JSON",
        writes_result("[]"): "JSON object",
        writes_result('{"sumary": ""}'): "sumary: unknown field",
        writes_result('{"usage": {"input_tokens": -1}}'): "usage: input_tokens",
        writes_result("[" * 100 + "]" * 100): "64 levels",
        f"ln -s {tmp_path}/canary $MISSIONLOG_RESULT": "a link",
        "(printf '['; yes 0, | head -n 400000; echo 0]) > $MISSIONLOG_RESULT": "400,000 JSON values",
        "mkfifo $MISSIONLOG_RESULT": "not a regular file",
        "head -c 17000000 /dev/zero > $MISSIONLOG_RESULT": "larger than 16 MiB",
    }
    mission = server.run(**batch(*causes, max_attempts=1))
    for task in mission.tasks:
        assert task.status == "failed" and "MISSIONLOG_RESULT" in task.error and causes[task.run] in task.error


def test_a_task_is_given_its_context_and_the_same_key_on_every_attempt(server, tmp_path):
    second = "echo $MISSIONLOG_ITERATION $MISSIONLOG_IDEMPOTENCY_KEY >> keys; "
    second += "test -e context || ! cp $MISSIONLOG_CONTEXT context"
    tasks = [{"key": "first", "run": "echo found it"}, {"key": "second", "run": second, "depends_on": ["first"]}]
    mission = server.run(goal="Pass it on", tasks=tasks, workdir=str(tmp_path))
    context = json.loads((tmp_path / "context").read_text())
    assert (context["goal"], context["dependencies"]["first"]["summary"]) == ("Pass it on", "found it")
    assert (tmp_path / "keys").read_text() == f"1 {mission.id}.task-2\n" * 2


def test_a_named_variable_reaches_neither_the_result_nor_the_transcript(server, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "canary-value")
    command = r'echo $DEPLOY_KEY; echo "{\"summary\": \"used $DEPLOY_KEY\"}" > $MISSIONLOG_RESULT'
    mission = server.run(**batch(command, env=["DEPLOY_KEY"]))
    assert mission.tasks[0].result.summary == "used [masked $DEPLOY_KEY]"
    assert output(server, mission) == "[masked $DEPLOY_KEY]\n"


def test_output_and_progress_show_while_it_runs_and_a_repeated_value_is_no_cycle(server, tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "FLUSH_S", 0.02)
    command = "until test -e go; do echo '[PROGRESS: 40%]'; sleep 0.05; done; echo '[PROGRESS: 90%]'"
    mission = server.client.start(batch(command) | {"workdir": str(tmp_path)})
    eventually(lambda: output(server, mission).count("40%") > 6)
    assert server.client.mission(mission.id).tasks[0].progress == 40
    (tmp_path / "go").touch()
    assert server.wait(mission).status == "completed"
    assert server.event_names(mission).count("CycleRecorded") == 2


def test_the_transcript_of_a_flood_is_bounded_and_keeps_the_end(server):
    text = output(server, server.run(**batch("yes | head -c 20000000; echo the end")))
    assert len(text) < shell.LIVE_CHARS + 100_000 and "characters omitted" in text and text.endswith("the end\n")


def test_a_sandboxed_task_has_its_two_files_and_no_more_of_the_data_directory(server, home):
    require(sandbox.unavailable())
    (home / "canary").touch()
    command = f"test -s $MISSIONLOG_CONTEXT && test ! -e {home}/canary && " + writes_result('{"summary": "ok"}')
    mission = server.wait(start_sandboxed(server, tasks=[{"key": "a", "run": command}]), has_ended)
    assert mission.tasks[0].result.summary == "ok"


@pytest.fixture
def unconfined(server, tmp_path, monkeypatch):
    """Starts a task on a machine where no sandbox can start."""
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    return lambda command: start_sandboxed(server, tasks=[{"key": "a", "run": command}], workdir=str(tmp_path))


def test_with_no_sandbox_each_attempt_needs_approval_and_a_denial_ends_the_task(server, tmp_path, unconfined):
    command = "echo ran >> runs; false"
    mission = unconfined(command)
    first = next_approvals(server, mission)[command]
    assert not (tmp_path / "runs").exists()
    server.client.approve(first)
    server.client.deny(next_approvals(server, mission)[command], "once was enough")
    task = server.wait(mission, has_ended).tasks[0]
    assert task.status == "failed" and "once was enough" in task.error
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_an_approved_command_that_was_cut_short_needs_a_new_approval(server, tmp_path, unconfined):
    command = "echo ran >> runs; sleep 600"
    mission = unconfined(command)
    first = next_approvals(server, mission)[command]
    server.client.approve(first)
    eventually((tmp_path / "runs").exists)
    server.restart()
    assert next_approvals(server, mission)[command] != first
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_half_an_emoji_in_a_result_does_not_fail_the_task(server):
    command = r"""printf '%s' '{"summary": "cut at \ud83d"}' > "$MISSIONLOG_RESULT" """
    mission = server.run(goal="Work", tasks=[{"key": "a", "run": command}])
    assert mission.tasks[0].result.summary == "cut at \ufffd"
