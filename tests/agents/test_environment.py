"""Where no sandbox can start, the environment itself holds back what nobody has approved."""

from missionlog.agents.environment import consent, sandbox
from missionlog.agents.environment.base import NotApproved
from missionlog.agents.environment.host import Host, HostConfig
from missionlog.agents.tasks import TaskExecutor
from missionlog.domain.mission.outcomes import Done, NeedsApproval, Released, Result
from missionlog.domain.mission.rules.due import MODEL_TASK


def test_an_agent_that_does_not_ask_gets_one_run_of_the_approved_command_and_no_other(
    start_server, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    approved, ran = "echo approved >> effects", []

    async def attempt(environment, command):
        try:
            await environment.run(command)
            ran.append(True)
        except NotApproved:
            ran.append(False)

    async def careless(job, environment):
        if len(ran) == 4:  # in a later claim of the job
            await attempt(environment, approved)
            return Done(result=Result(summary="done"))
        if isinstance(asking := await consent.obtain(environment, job, {"run": approved}), NeedsApproval):
            await attempt(environment, approved)
            return asking
        for command in ("echo other >> effects", approved, approved):
            await attempt(environment, command)
        return Released(reason="to be claimed again")

    server = start_server(executors={MODEL_TASK: TaskExecutor(Host(HostConfig(home, "local")), careless)})
    mission = server.run(goal="Work", tasks=[{"key": "work"}], workdir=str(tmp_path))
    server.client.approve(mission.open_approvals[0])
    server.wait(mission, lambda now: now.ended_at)
    assert ran == [False, False, True, False, False]
    assert (tmp_path / "effects").read_text() == "approved\n"
