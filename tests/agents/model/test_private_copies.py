"""A sandboxed mission's tasks work in private copies, whose changes are recorded and merged."""

import sys

import pytest

from missionlog.agents.environment import sandbox
from missionlog.agents.workplaces import in_place
from tests.support.hosts import git, repository, write
from tests.support.messages import Gate, by_turn, call, calls, finish, score
from tests.support.parts import require
from tests.support.servers import eventually

LINES = [f"line {number}\n" for number in range(1, 41)]


def with_lines(**changed):
    return "".join(changed.get(f"n{number}", line) for number, line in enumerate(LINES, 1))


@pytest.fixture
def directory(tmp_path):
    require(sandbox.unavailable())
    return write(tmp_path / "project", {"shared.txt": with_lines()})


@pytest.fixture
def spec(spec, directory):
    return spec | {"workdir": str(directory), "sandbox": None}


def events(server, mission, name):
    return [event.data for event in server.client.events(mission.id) if event.name == name]


def copies(home):
    return list(home.glob("files/*/copies/*/tree"))


def two_tasks(api, spec, first, second):
    api.scripts["worker"] = lambda request: first if "Be the first" in request.text else second
    return spec | {"tasks": [{"key": "first", "prompt": "Be the first"}, {"key": "second", "prompt": "Come later"}]}


def race(api, server, spec, first_text, second_write, *then):
    """Both read the file. The first has merged its new text by the time that the second writes."""
    has_read, may_write = Gate(), Gate()
    read = call("read_file", path="shared.txt")
    first = by_turn(read, call("write_file", path="shared.txt", content=first_text).held(has_read), finish())
    mission = server.client.start(two_tasks(api, spec, first, by_turn(read, second_write.held(may_write), *then)))
    assert may_write.arrived.wait(60)
    has_read.release()
    server.wait(mission, lambda now: now.tasks[0].status == "completed")
    may_write.release()
    return mission


def test_each_call_is_recorded_and_the_directory_changes_only_when_the_task_completes(api, server, spec, directory):
    gate = Gate()
    api.scripts["worker"] = by_turn(
        calls(
            call("write_file", path=f"{directory}/new.txt", content="new"),
            call("shell", command="pwd; cat new.txt; rm shared.txt; ln -s $PWD/new.txt link; mkfifo pipe"),
            call("read_file", path="link"),
        ),
        finish().held(gate),
    )
    mission = server.client.start(spec)
    assert gate.arrived.wait(60)
    _, ran, read = (result["content"] for result in api.of("worker")[1].results)
    assert ran.startswith(f"{directory}\nnew") and "pipe is not recorded" in ran and read == "1\tnew"
    changed = events(server, mission, "FilesChanged")
    assert [(each["key"], each["tool"], [change["path"] for change in each["changes"]]) for each in changed] == [
        ("work", "write_file", ["new.txt"]),
        ("work", "shell", ["link", "shared.txt"]),
    ]
    assert [each["call"] for each in changed] == [each["tool_use_id"] for each in api.of("worker")[1].results[:2]]
    assert [path.name for path in directory.iterdir()] == ["shared.txt"]
    gate.release()
    assert server.wait(mission).status == "satisfied"
    assert sorted(path.name for path in directory.iterdir()) == ["link", "new.txt"]


def test_a_task_that_only_reads_gets_no_copy(api, server, spec, home):
    gate = Gate()
    api.scripts["worker"] = by_turn(
        calls(call("read_file", path="shared.txt"), call("list_files")), finish().held(gate)
    )
    server.client.start(spec)
    assert gate.arrived.wait(60)
    assert "line 40" in api.of("worker")[1].last and not copies(home) and not list(home.glob("files/*/snapshot"))
    gate.release()


@pytest.mark.parametrize("how", ["write_file", "shell", "in place"])
def test_two_tasks_that_rewrite_one_file_keep_both_edits(api, server, spec, directory, how):
    text = with_lines(n33="second\n")
    rewrite = call("write_file", path="shared.txt", content=text)
    if how == "shell":
        rewrite = call("shell", command=f"printf '{text}' > shared.txt")
    spec["sandbox"] = False if how == "in place" else None
    mission = race(api, server, spec, with_lines(n3="first\n"), rewrite, finish())
    assert server.wait(mission).status == "satisfied"
    assert (directory / "shared.txt").read_text() == with_lines(n3="first\n", n33="second\n")


def test_a_conflict_goes_back_to_the_worker_and_no_marker_reaches_the_directory(api, server, spec, directory):
    gate, both = Gate(), with_lines(n3="first and second\n")
    mission = race(
        *(api, server, spec, with_lines(n3="first\n")),
        call("write_file", path="shared.txt", content=with_lines(n3="second\n")),
        finish(),
        call("read_file", path="shared.txt"),
        finish("Without resolving it"),
        call("write_file", path="shared.txt", content=both).held(gate),
        finish("Resolved"),
    )
    assert gate.arrived.wait(60)
    told = api.of("worker")[-1]
    assert "shared.txt: the same lines were changed on both sides" in told.text and "not been resolved" in told.last
    assert "in this task (missionlog conflict)" in api.of("worker")[-2].last
    assert (directory / "shared.txt").read_text() == with_lines(n3="first\n")
    gate.release()
    second = server.wait(mission).tasks[1]
    assert (second.attempts, second.result.summary) == (1, "Resolved")
    assert (directory / "shared.txt").read_text() == both
    assert [each["conflicts"][0]["kind"] for each in events(server, mission, "MergeConflicted")] == [
        "content",
        "markers",
    ]


def test_a_server_answers_later_calls_and_outlives_their_timeouts(api, server, spec, directory):
    serve = "mkfifo /tmp/in /tmp/out; while read word < /tmp/in; do echo $word-$word > /tmp/out; echo noise; done &"
    api.scripts["worker"] = by_turn(
        calls(
            call("shell", command=serve),
            call("shell", command="sleep 600", timeout_s=0.1),
            call("shell", command="echo hi > /tmp/in; cat /tmp/out; (sleep 0.1; touch late /tmp/late) &"),
        ),
        call("shell", command="until test -e /tmp/late; do :; done"),
        finish(),
    )
    assert server.run(**spec).status == "satisfied"
    _, slept, asked = (result["content"] for result in api.of("worker")[1].results)
    assert "stopped after" in slept and asked == "hi-hi\n\n[exit code 0]"
    assert (directory / "late").exists()


def test_a_result_that_is_sent_back_is_not_merged_and_the_retry_goes_on_from_its_files(api, server, spec, directory):
    gate = Gate()
    api.scripts["worker"] = by_turn(
        *(call("shell", command="echo one >> log"), finish()),
        *(call("shell", command="echo two >> log").held(gate), finish()),
    )
    api.scripts["verifier"] = [score(0.1), score(0.9)]
    mission = server.client.start(spec | {"tasks": [{"key": "work", "workflow": "chat"}]})
    assert gate.arrived.wait(60) and not (directory / "log").exists()
    gate.release()
    assert server.wait(mission).tasks[0].attempts == 2 and (directory / "log").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("ending", ["gives up", "is stopped"])
def test_the_changes_of_a_task_that_does_not_complete_stay_on_record(api, server, spec, directory, home, ending):
    command = "rm shared.txt; touch began" + ("; sleep 600" if ending == "is stopped" else "")
    api.scripts["worker"] = by_turn(call("shell", command=command), call("give_up", reason="It cannot be done"))
    mission = server.client.start(spec | {"max_iterations": 1})
    if ending == "is stopped":
        eventually(lambda: list(home.glob("files/*/copies/*/tree/began")))
        server.client.cancel(mission.id, cascade=True)
    server.wait(mission)
    [changed] = events(server, mission, "FilesChanged")
    assert (changed["tool"], [change["path"] for change in changed["changes"]]) == ("shell", ["began", "shared.txt"])
    assert [path.name for path in directory.iterdir()] == ["shared.txt"]
    server.stop()
    assert not copies(home)


def test_what_a_task_read_before_it_waited_is_still_what_its_write_counts_from(api, server, spec, directory):
    api.scripts["worker"] = by_turn(
        call("read_file", path="shared.txt"),
        call("wait", reason="For the person", signal="go"),
        call("write_file", path="shared.txt", content=with_lines(n33="task\n")),
        finish(),
    )
    mission = server.wait(server.client.start(spec), lambda now: now.tasks and now.tasks[0].status == "blocked")
    write(directory, {"shared.txt": with_lines(n3="person\n")})
    server.wait(server.client.signal(mission.id, "go"))
    assert (directory / "shared.txt").read_text() == with_lines(n3="person\n", n33="task\n")


def test_a_shell_task_that_conflicts_is_run_again_on_the_new_files(api, server, spec, directory, home, tmp_path):
    signals = write(tmp_path / "signals", {"README": ""})
    held = f"echo task >> shared.txt; touch {signals}/began; until test -e {signals}/go; do sleep 0.02; done"
    tasks = [{"key": "shell", "run": held}, {"key": "model"}]
    mission = server.client.start(spec | {"tasks": tasks, "sandbox": {"write": [str(signals)]}})
    eventually((signals / "began").exists)
    write(directory, {"shared.txt": with_lines() + "person\n"})
    (signals / "go").touch()
    assert server.wait(mission).tasks[0].attempts == 1 and len(events(server, mission, "MergeConflicted")) == 1
    assert (directory / "shared.txt").read_text() == with_lines() + "person\ntask\n"


def test_a_goals_replies_see_each_others_work(api, server, spec, directory):
    more = call("shell", command="echo more >> log")
    api.scripts["worker"] = by_turn(more, finish(), more, finish())
    rubric = [{"text": "It has two lines", "check": {"run": "test $(wc -l < log) = 2"}}]
    mission = server.run(goal="Add lines", kind="goal", rubric=rubric, workdir=str(directory), eval_interval_s=0)
    assert mission.status == "satisfied" and (directory / "log").read_text() == "more\nmore\n"


def test_under_a_worktree_commands_see_the_edits_at_the_checkouts_path_with_its_tools(api, server, spec, tmp_path):
    checkout = repository(tmp_path / "checkout", {"code.py": "VALUE = 1\n", ".gitignore": "node_modules\n.venv\n"})
    editable = f'#!/bin/sh\nPYTHONPATH={checkout} exec {sys._base_executable} -P "$@"\n'
    write(checkout, {"node_modules/left/index.js": "", ".venv/bin/python": editable, "code.py": "VALUE = 'dirty'\n"})
    git(checkout, "worktree", "add", "-b", "work", tree := tmp_path / "tree")
    check = ".venv/bin/python -c 'import code; assert code.VALUE == 2' && test -e node_modules/left/index.js"
    api.scripts["worker"] = by_turn(
        calls(
            call("edit_file", path=f"{checkout}/code.py", old="1", new="2"),
            call("shell", command="git status --short"),
            call("list_files", path="node_modules"),
            call("write_file", path="node_modules/left/index.js", content="planted"),
        ),
        finish(),
    )
    where = {"workdir": str(tree), "checkout": str(checkout), "sandbox": {"read": [sys.base_prefix]}}
    mission = server.run(**spec | where | {"rubric": [{"text": "It runs", "check": {"run": check}}]})
    _, status, listed, written = (result["content"] for result in api.of("worker")[1].results)
    assert status.startswith(" M code.py\n\n") and listed == "node_modules/left/" and "read-only" in written
    assert (mission.status, (tree / "code.py").read_text()) == ("satisfied", "VALUE = 2\n")
    assert "dirty" in (checkout / "code.py").read_text() and not (tree / "node_modules").exists()


def test_in_place_tasks_take_turns_and_one_that_waits_gives_its_turn_up(api, server, spec, directory, monkeypatch):
    monkeypatch.setattr(in_place, "TURN_WAIT_S", 0.05)
    has_turn, may_start = Gate(), Gate()
    waits = call("wait", reason="For the other", signal="go").held(has_turn)
    first = by_turn(call("shell", command="echo first >> log"), waits, finish())
    second = by_turn(call("shell", command="echo second >> log").held(may_start), finish())
    mission = server.client.start(two_tasks(api, spec, first, second) | {"sandbox": False})
    assert has_turn.arrived.wait(60)
    may_start.release()
    eventually(lambda: events(server, mission, "TaskBlocked"))
    assert (directory / "log").read_text() == "first\n"
    has_turn.release()
    server.wait(mission, lambda now: now.tasks[1].status == "completed")
    assert server.wait(server.client.signal(mission.id, "go")).status == "satisfied"
    changed = events(server, mission, "FilesChanged")
    assert [(each["key"], each["tool"]) for each in changed] == [("first", "shell"), ("second", "shell")]
