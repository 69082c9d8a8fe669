"""The sandbox's limits, with small values and programs that end by themselves."""

import asyncio

import pytest
from pydantic import ValidationError

from missionlog.domain.mission.spec import Sandbox
from tests.support.hosts import environment_of, job_in


def holding(megabytes, then="time.sleep(10)"):
    return f"python -c 'import os, time; held = b\"x\" * {megabytes}_000_000; {then}'"


TOO_MUCH = {
    "several together": ({"memory": "50MB"}, f"{holding(30)} & {holding(30)}; wait", "(sandbox.memory)"),
    "files in memory": ({"memory": "30MB"}, "head -c 40000000 /dev/zero >/dev/shm/big; sleep 10", "(sandbox.memory)"),
    "processes": ({"processes": 20}, "for i in $(seq 30); do sleep 10 & done; wait", "20 processes"),
    "one file": ({"disk": "2MB"}, "head -c 20000000 /dev/zero >big", "2.0 MB written (sandbox.disk)"),
    "many files": ({"disk": "2MB"}, "for i in 1 2 3; do head -c 1000000 /dev/zero >$i; done", "(sandbox.disk)"),
}


@pytest.mark.parametrize(("limit", "command", "named"), TOO_MUCH.values(), ids=TOO_MUCH)
async def test_a_limit_that_is_passed_is_named_and_the_task_goes_on(home, project, limit, command, named):
    async with environment_of(home, job_in(project, sandboxed=True, sandbox=limit)) as environment:
        stopped = await environment.run(command, keep_background=True)
        after = await environment.run("echo well", keep_background=True)
    assert stopped.exit_code and named in stopped.output
    assert (after.exit_code, after.output) == (0, "well\n")


async def test_another_mission_goes_on_beside_one_that_is_stopped(run, user):
    stopped, other = await asyncio.gather(
        run(holding(60), {"memory": "40MB"}), run(holding(60, "time.sleep(0.5)"), directory=user / "other")
    )
    assert "40.0 MB of memory (sandbox.memory)" in stopped.output and other.exit_code == 0


async def test_shared_memory_and_the_project_s_own_files_do_not_count_twice(run, project):
    (project / "data").write_bytes(b"x" * 3_000_000)
    forking = holding(30, "os.fork(); os.fork(); time.sleep(0.3)")
    assert (await run(forking, {"memory": "70MB", "disk": "2MB"}))[:2] == (0, "")


@pytest.mark.parametrize("limit", [{"memory": 4}, {"memory": "lots"}, {"disk": "-1GB"}, {"processes": 0}])
def test_a_limit_that_makes_no_sense_is_refused(limit):
    with pytest.raises(ValidationError, match=next(iter(limit))):
        Sandbox(**limit)
