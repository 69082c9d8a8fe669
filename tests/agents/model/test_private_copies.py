"""A sandboxed mission's tasks work in private copies, whose changes are recorded and merged."""

import pytest

from missionlog.agents.environment import sandbox
from tests.support.hosts import write
from tests.support.messages import Gate, by_turn, call, calls, finish
from tests.support.parts import require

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
