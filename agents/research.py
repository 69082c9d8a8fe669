"""Research: each experiment works in a worktree of its own, and the platform measures what it leaves."""

import asyncio
import math
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from missionlog.agents.agent import Agent
from missionlog.agents.checks import unchanged
from missionlog.agents.checks.run import describe, run_for_evidence
from missionlog.agents.environment import consent
from missionlog.agents.environment.base import Draining, Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.files import git
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.files.worktrees import Worktrees
from missionlog.agents.job import Job
from missionlog.domain.mission.outcomes import Done, Failed, Measurement, NeedsApproval, Outcome
from missionlog.domain.mission.session import Entry
from missionlog.domain.shared.errors import Refusal
from missionlog.store.errors import HostFault

ERROR_CHARS = 2_000
_NUMBER = re.compile(
    r"""(?<![\w.]) [-+]?                                                        # not the digits of f1 or v1.2
    (?: (?: (?:\d{1,3}(?:,\d{3})+(?!\d) | \d+) (?:\.\d+)? | \.\d+ ) (?:e[-+]?\d+)?
      | (?:nan|inf|infinity)\b )                                                # or an earlier number would count
    """,
    re.IGNORECASE | re.VERBOSE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def last_number(output: str) -> float | None:
    found = _NUMBER.findall(_COLOUR.sub("", output))
    number = float(found[-1].replace(",", "")) if found else math.nan
    return number if math.isfinite(number) else None


class Baseline:
    """Measures the repository's last commit, which every experiment has to beat."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job) -> Outcome:
        worktrees = Worktrees(self._host.config.home, job.mission)
        job.afterwards = partial(_tidy, job, worktrees)
        try:
            commit = await for_jobs.run(job.mission.id, git.line, worktrees.repo, "rev-parse", "--verify", "HEAD")
            async with self._host.environment(job) as environment:
                return await _measure(environment, job, worktrees, Measurement(commit=commit))
        except git.GitError as error:
            return Measurement(commit="", error=str(error))


class Experiments:
    """Has another agent do a task in a worktree, and then measures what it left."""

    def __init__(self, data: Path, agent: Agent) -> None:
        self._data, self._agent = data, agent

    async def __call__(self, job: Job, environment: Environment) -> Outcome:
        worktrees = Worktrees(self._data, job.mission)
        job.afterwards = partial(_tidy, job, worktrees)
        try:
            return await self._experiment(job, environment, worktrees)
        except git.GitError as error:
            return Failed(error=str(error))
        except asyncio.CancelledError:
            if await _was_stopped(job):
                await for_jobs.run(job.mission.id, worktrees.remove, job.id)
            raise

    async def _experiment(self, job: Job, environment: Environment, worktrees: Worktrees) -> Outcome:
        outcome = await _unmeasured(job) or await self._work(job, environment, worktrees)
        if not isinstance(outcome, Done):
            return outcome
        assert outcome.measurement
        if fault := await for_jobs.run(job.mission.id, _tampering, job, worktrees, outcome.measurement.commit):
            return outcome.model_copy(update={"measurement": outcome.measurement.model_copy(update={"error": fault})})
        try:
            measured = await _measure(environment, job, worktrees, outcome.measurement)
        except (Draining, HostFault):
            await _keep_unmeasured(job, outcome)
            raise
        if isinstance(measured, NeedsApproval):
            await _keep_unmeasured(job, outcome)
            return measured
        return outcome.model_copy(update={"measurement": measured})

    async def _work(self, job: Job, environment: Environment, worktrees: Worktrees) -> Outcome:
        """The worktree stays while the task waits. Otherwise it is saved, so another attempt goes on from there."""
        assert job.mission.findings.best
        await worktrees.publish_best(job)
        job.worktree = await for_jobs.run(
            job.mission.id, worktrees.for_experiment, job.id, job.mission.findings.best.commit
        )
        outcome = await self._agent(job, environment)
        if not isinstance(outcome, Done | Failed):
            return outcome
        commit = await for_jobs.run(
            job.mission.id, worktrees.save, job.id, f"Experiment: {job.task.spec.title or job.task.key}"
        )
        await for_jobs.run(job.mission.id, worktrees.remove, job.id)
        if isinstance(outcome, Failed):
            return outcome
        parent = await for_jobs.run(job.mission.id, worktrees.base, job.id)
        return outcome.model_copy(update={"measurement": Measurement(commit=commit, parent=parent)})


async def _tidy(job: Job, worktrees: Worktrees) -> None:
    """The mission may be cancelled at any moment, and then no later job would do this."""
    await worktrees.publish_best(job)
    mission = await job.latest()
    if mission.ending and not mission.leases:
        await for_jobs.run(job.mission.id, worktrees.remove_all)


async def _keep_unmeasured(job: Job, done: Done) -> None:
    assert done.measurement
    text = f"the change is saved as {done.measurement.commit}, and waits to be measured"
    waiting = {"attempt": job.task.attempts, "outcome": done.model_dump(mode="json")}
    await job.record(Entry("note", {"text": text, "done": waiting, "rejections": job.task.rejections}))


async def _unmeasured(job: Job) -> Done | None:
    """What this attempt had already finished when its measurement had to wait."""
    for entry in await job.session():
        is_of_this_attempt = entry.kind == "note" and entry.data.get("done", {}).get("attempt") == job.task.attempts
        if is_of_this_attempt and entry.data.get("rejections", 0) == job.task.rejections:
            return Done.model_validate(entry.data["done"]["outcome"])
    return None


async def _was_stopped(job: Job) -> bool:
    """Stopped for good. After a shutdown or a lost lease, the next attempt needs the worktree."""
    with suppress(Refusal, TimeoutError):
        async with asyncio.timeout(1):
            await job.record()
        return job.mission.leases[job.id].interrupted
    return False


def _tampering(job: Job, worktrees: Worktrees, commit: str) -> str | None:
    """A score means nothing once the files that the rubric guards have changed."""
    assert job.mission.findings.baseline
    for glob in unchanged.globs_of(job.mission.rubric):
        if found := unchanged.differences_between(worktrees.repo, glob, job.mission.findings.baseline.commit, commit):
            return unchanged.describe(glob, found)
    return None


async def _measure(
    environment: Environment, job: Job, worktrees: Worktrees, measured: Measurement
) -> Measurement | NeedsApproval:
    """In a clean checkout, so that the score belongs to the commit and to nothing that was left beside it."""
    research = job.mission.spec.research
    assert research
    commands = {"score": research.score} | ({"holdout": research.holdout} if research.holdout else {})
    denied = await consent.obtain(environment, job, commands)
    if isinstance(denied, NeedsApproval):
        return denied
    if denied:
        return measured.model_copy(update={"error": "; ".join(denied.values())})
    for name, command in commands.items():
        async with worktrees.lent(job, measured.commit):
            ran = await run_for_evidence(environment, job, command, keep_stdout=True)
        number = last_number(ran.stdout)
        if ran.exit_code or number is None:
            lacks = "" if ran.exit_code else "its standard output does not end with a finite number: "
            return measured.model_copy(update={"error": lacks + describe(command, ran, ERROR_CHARS)})
        measured = measured.model_copy(update={name: number})
    return measured
