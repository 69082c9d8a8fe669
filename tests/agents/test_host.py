"""What holds for every command, in the sandbox and out of it."""

import asyncio
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missionlog.agents.environment import process, sandbox
from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.reaper import CANNOT_START
from tests.support.hosts import (
    engine_running,
    environment_of,
    is_held,
    job_in,
    path_with_this_python,
    run_command,
    write,
)
from tests.support.parts import require
from tests.support.servers import eventually

# Leaves its parent and its session, and holds a lock and the output pipe for as long as it lives.
DAEMON = """
import fcntl, os, time
if os.fork() == 0:
    os.setsid()
    lock = open("lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    open("locked", "w").close()
    time.sleep(600)
while not os.path.exists("locked"):
    time.sleep(0.01)
"""


@pytest.fixture(params=[False, True], ids=["plain", "sandboxed"])
def sandboxed(request, monkeypatch):
    monkeypatch.setenv("PATH", path_with_this_python())
    require(request.param and sandbox.unavailable())
    return request.param


@pytest.fixture
def run(home, tmp_path, sandboxed):
    def run(command, names=(), **options):
        return run_command(home, job_in(tmp_path, sandboxed=sandboxed, env=names), command, **options)

    return run


async def test_a_command_gives_its_status_and_both_streams_and_reads_no_input(run, tmp_path):
    ran = await run(r"pwd; cat; echo oops >&2; printf 'caf\351\0'; exit 3")
    assert ran[:3] == (3, f"{tmp_path}\noops\ncaf\ufffd\ufffd", False)


async def test_a_new_directory_is_made_on_first_use(home, sandboxed):
    await run_command(home, job_in(home / "work/m1", sandboxed=sandboxed), "echo hello > made")
    assert (home / "work/m1/made").read_text() == "hello\n"


async def test_only_named_variables_are_passed_and_their_values_are_masked(run, monkeypatch, tmp_path):
    monkeypatch.setenv("NAMED", "named-canary")
    monkeypatch.setenv("UNNAMED", "unnamed-canary")
    ran = await run('env; echo "$NAMED" > seen', names=["NAMED"], env={"EXTRA": "not a secret"})
    assert (tmp_path / "seen").read_text() == "named-canary\n"
    assert "canary" not in ran.output
    assert {"NAMED=[masked $NAMED]", "EXTRA=not a secret"} <= set(ran.output.splitlines())
    assert (await run('echo "[$NAMED]"', names=["NAMED"], as_task=False)).output == "[]\n"


@given(st.lists(st.sampled_from(["abcabc", "abc", "a", "bc", "d", "x"]), max_size=12))
def test_a_secret_is_masked_however_the_output_is_cut(pieces):
    mask = Mask({"SHORT": "abcabc", "LONG": "abcabcd"})
    streamed = "".join(map(mask.piece, pieces)) + mask.piece("", last=True)
    assert streamed == mask.text("".join(pieces))
    assert "abcabc" not in streamed


async def test_long_output_keeps_its_head_and_tail_and_marks_the_rest(run):
    ran = await run("echo first; yes | head -c 5000000; echo last")
    assert ran.output.startswith("first\n") and ran.output.endswith("last\n")
    assert f"{5_000_011 - process.OUTPUT_CHARS:,} characters omitted" in ran.output


async def test_what_a_program_reads_of_long_output_has_no_mark_or_half_number_in_it(run):
    for padding, ending in [(process.OUTPUT_CHARS * 2 // 3 - 3, []), (100, ["0.125"])]:
        ran = await run(f"yes '' | head -c 50000; echo 0.125; yes '' | head -c {padding}", keep_stdout=True)
        assert ran.stdout.split() == ending


async def test_endless_output_ends_at_the_timeout(run):
    ran = await run("yes", timeout_s=0.3)
    assert ran.timed_out and ran.exit_code and len(ran.output) < process.OUTPUT_CHARS + 100


async def test_a_daemon_that_holds_the_pipe_ends_with_its_command(run, tmp_path):
    write(tmp_path, {"daemon.py": DAEMON})
    assert (await run("python -S daemon.py; echo done"))[:2] == (0, "done\n")
    assert not is_held(tmp_path / "lock")


def where_it_runs(home, tmp_path):
    """Once the daemon has its lock: the directory, or its private copy."""
    return eventually(lambda: [*tmp_path.glob("locked"), *home.glob("files/*/copies/*/tree/locked")])[0].parent


@pytest.mark.parametrize("keep_background", [False, True])
async def test_cancelling_ends_the_whole_tree(run, home, tmp_path, keep_background):
    write(tmp_path, {"daemon.py": DAEMON})
    running = asyncio.create_task(run("trap '' TERM; python daemon.py; sleep 600", keep_background=keep_background))
    lock = await asyncio.to_thread(where_it_runs, home, tmp_path) / "lock"
    assert is_held(lock)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and not is_held(lock)


@pytest.mark.parametrize("keep_background", [False, True])
def test_killing_the_engine_ends_the_whole_tree(home, tmp_path, sandboxed, keep_background):
    write(tmp_path, {"daemon.py": DAEMON})
    command = "python daemon.py; sleep 600"
    with engine_running(command, tmp_path, home, sandboxed=sandboxed, keep_background=keep_background):
        lock = where_it_runs(home, tmp_path) / "lock"
        assert is_held(lock)
    eventually(lambda: not is_held(lock))


async def test_a_daemon_outlasts_its_command_and_anothers_timeout_but_not_the_environment(home, tmp_path, sandboxed):
    write(tmp_path, {"daemon.py": DAEMON})
    async with environment_of(home, job_in(tmp_path, sandboxed=sandboxed)) as environment:
        run, here = partial(environment.run, keep_background=True), environment.real_directory
        assert (await run("python -S daemon.py; echo done"))[:2] == (0, "done\n")
        stopped = await run("timeout 600 yes", timeout_s=0.2)
        assert stopped.timed_out and stopped.exit_code and is_held(here / "lock")
        assert (await run("cat; kill -9 0")).exit_code == 137
        assert (await run("echo \0")).exit_code == CANNOT_START and is_held(here / "lock")
    assert not is_held(here / "lock")


async def test_after_the_sandbox_is_killed_the_next_command_gets_a_new_one(home, tmp_path, sandboxed):
    async with environment_of(home, job_in(tmp_path, sandboxed=sandboxed)) as environment:
        running = asyncio.create_task(environment.run("touch locked; sleep 600", keep_background=True))
        await asyncio.to_thread(where_it_runs, home, tmp_path)
        environment._lasting._process.terminate()
        assert "gets a new one" in (await running).output
        assert (await environment.run("ls locked", keep_background=True))[:2] == (0, "locked\n")


async def test_the_whole_output_can_be_written_to_a_file(run, home):
    ran = await run("seq 100000", output_file=home / "output")
    assert "omitted" in ran.output and len((home / "output").read_text().split()) == 100_000


@pytest.mark.parametrize("command", ["echo \0", ": " + "x" * 3_000_000], ids=["NUL", "too long"])
async def test_a_command_that_cannot_start_says_why(run, command):
    ran = await run(command)
    assert ran.exit_code == CANNOT_START and "could not be started" in ran.output
