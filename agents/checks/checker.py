"""Runs the checks that read files. The platform decides these itself, whatever a worker has said."""

import json
from pathlib import Path

from missionlog.agents.checks import unchanged
from missionlog.agents.environment import consent
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.environment.output import excerpt
from missionlog.agents.environment.process import CommandResult
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.files.git import GitError
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.files.worktrees import Worktrees
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.unchanged import UnchangedCheck
from missionlog.domain.mission.outcomes import Checked, CheckResult, Failed, NeedsApproval, Outcome
from missionlog.store.errors import raise_if_host_fault

COMMAND_TIMEOUT_S = 1800.0
FAILED_CHARS = 8_000
PASSED_CHARS = 1_000
_REPORTING_S = 5


class Checker:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job) -> Outcome:
        async with self._host.environment(job) as environment:
            return await _Checks(job, environment, self._host.config.home).run()


class _Checks:
    def __init__(self, job: Job, environment: Environment, data: Path) -> None:
        self._job, self._environment, self._data = job, environment, data

    async def run(self) -> Outcome:
        job = self._job
        commands = {c.id: c.check.run for c in job.mission.rubric if isinstance(c.check, RunCheck)}
        denied = await consent.obtain(self._environment, job, commands)
        if isinstance(denied, NeedsApproval):
            return denied
        try:
            if job.mission.findings.best:
                return await self._at_commit(job.mission.findings.best.commit, commands, denied)
            return await self._check(commands, denied)
        except GitError as error:
            return Failed(error=str(error))

    async def _at_commit(self, commit: str, commands: dict[str, str], denied: dict[str, str]) -> Checked:
        job = self._job
        worktrees = Worktrees(self._data, job.mission)
        # Nothing is open, so any that remain belong to tasks that have ended.
        await for_jobs.run(job.mission.id, worktrees.remove_all)
        await worktrees.publish_best(job)
        async with worktrees.lent(job, commit):
            return await self._check(commands, denied)

    async def _check(self, commands: dict[str, str], denied: dict[str, str]) -> Checked:
        """Files are compared first, since a command may change them."""
        rubric = self._job.mission.rubric
        found = {c.id: await self._compare(c.check.unchanged) for c in rubric if isinstance(c.check, UnchangedCheck)}
        for criterion, command in commands.items():
            found[criterion] = (False, denied[criterion]) if criterion in denied else await self._run(command)
        results = [CheckResult(id=c.id, met=found[c.id][0], output=found[c.id][1]) for c in rubric if c.id in found]
        return Checked(results=tuple(results))

    async def _compare(self, glob: str) -> tuple[bool, str]:
        job, mission = self._job, self._job.mission
        if mission.findings.baseline and mission.findings.best:
            commits = mission.findings.baseline.commit, mission.findings.best.commit
            found = await for_jobs.run(job.mission.id, unchanged.differences_between, job.directory, glob, *commits)
        else:
            stored = await job.blob(mission.start.baseline) if mission.start.baseline else None
            start = await for_jobs.run(job.mission.id, json.loads, stored) if stored else None
            if not start or glob not in start["files"]:
                return False, f"the files that match {glob} were not recorded at the start, so cannot be compared"
            found = await for_jobs.run(
                job.mission.id, unchanged.differences, job.directory, glob, start, self._data.resolve()
            )
        return not found, unchanged.describe(glob, found)

    async def _run(self, command: str) -> tuple[bool, str]:
        ran = await run_for_evidence(self._environment, self._job, command)
        met = ran.exit_code == 0
        return met, describe(command, ran, PASSED_CHARS if met else FAILED_CHARS)


async def run_for_evidence(
    environment: Environment, job: Job, command: str, *, keep_stdout: bool = False
) -> CommandResult:
    """A command that hangs is ended before the job's own deadline, so that the hang is what gets reported."""
    try:
        if job.directory.exists():
            await for_jobs.run(job.mission.id, unchanged.remove_bytecode, job.directory)
    except (OSError, RecursionError) as error:
        raise_if_host_fault(error)
        return CommandResult(CANNOT_START, f"it was not run, as cached bytecode could not be removed: {error}")
    left = (job.lease.deadline - job.now()).total_seconds() - _REPORTING_S
    timeout_s = max(1, min(COMMAND_TIMEOUT_S, left))
    return await environment.run(command, timeout_s=timeout_s, as_task=False, keep_stdout=keep_stdout)


def describe(command: str, ran: CommandResult, limit: int) -> str:
    ending = "ran out of time" if ran.timed_out else f"exited with status {ran.exit_code}"
    return f"`{excerpt(command, 500)}` {ending}\n{excerpt(ran.output, limit, ran.length).strip()}".strip()
