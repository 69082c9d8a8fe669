"""Research: each experiment works in a copy of the best commit, and the platform measures what it leaves."""

import math
import re
from functools import partial

from missionlog.agents.agent import Agent
from missionlog.agents.checks import unchanged
from missionlog.agents.checks.run import describe, run_for_evidence
from missionlog.agents.environment import consent
from missionlog.agents.environment.base import Draining, Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.files import git
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.experiment_refs import ExperimentRefs
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.workplaces.private import PrivateWorkplace
from missionlog.domain.mission.outcomes import Done, Failed, Measurement, NeedsApproval, Outcome
from missionlog.domain.mission.session import Entry
from missionlog.store.errors import HostFault, raise_if_host_fault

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
        refs = ExperimentRefs(self._host.config.home, job.mission)
        job.afterwards = partial(refs.publish_best, job)
        try:
            commit = await for_jobs.run(job.mission.id, git.line, refs.repo, "rev-parse", "--verify", "HEAD")
            return await _measure(self._host, job, Measurement(commit=commit))
        except (git.GitError, FilesError) as error:
            raise_if_host_fault(error.__cause__ or error)
            return Measurement(commit="", error=str(error))


class Experiments:
    """Has another agent do a task in its copy, and then measures what it left."""

    def __init__(self, host: Host, agent: Agent) -> None:
        self._host, self._agent = host, agent

    async def __call__(self, job: Job, environment: Environment) -> Outcome:
        refs = ExperimentRefs(self._host.config.home, job.mission)
        job.afterwards = partial(refs.publish_best, job)
        outcome = await _unmeasured(job) or await self._work(job, environment, refs)
        if not isinstance(outcome, Done):
            return outcome
        assert outcome.measurement
        if fault := await for_jobs.run(job.mission.id, _tampering, job, refs, outcome.measurement.commit):
            return outcome.model_copy(update={"measurement": outcome.measurement.model_copy(update={"error": fault})})
        try:
            measured = await _measure(self._host, job, outcome.measurement)
        except (Draining, HostFault):
            await _keep_unmeasured(job, outcome)
            raise
        if isinstance(measured, NeedsApproval):
            await _keep_unmeasured(job, outcome)
            return measured
        return outcome.model_copy(update={"measurement": measured})

    async def _work(self, job: Job, environment: Environment, refs: ExperimentRefs) -> Outcome:
        """What it tried is committed, whether or not it worked."""
        workplace = environment.workplace
        assert isinstance(workplace, PrivateWorkplace) and workplace.commit
        await refs.publish_best(job)
        outcome = await self._agent(job, environment)
        if not isinstance(outcome, Done | Failed):
            return outcome
        files, title = workplace.files, job.task.spec.title or job.task.key
        tree = await files.run(files.on_disk.git_tree, workplace.commit, workplace.recorded)
        commit = await files.run(refs.save, job.id, tree, f"Experiment: {title}")
        if isinstance(outcome, Failed):
            return outcome
        parent = await files.run(refs.base, job.id)
        return outcome.model_copy(update={"measurement": Measurement(commit=commit, parent=parent)})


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


def _tampering(job: Job, refs: ExperimentRefs, commit: str) -> str | None:
    """A score means nothing once the files that the rubric guards have changed."""
    assert job.mission.findings.baseline
    for glob in unchanged.globs_of(job.mission.rubric):
        if found := unchanged.differences_between(refs.repo, glob, job.mission.findings.baseline.commit, commit):
            return unchanged.describe(glob, found)
    return None


async def _measure(host: Host, job: Job, measured: Measurement) -> Measurement | NeedsApproval:
    """In a clean copy, so that the score belongs to the commit and to nothing that was left beside it."""
    research = job.mission.spec.research
    assert research
    commands = {"score": research.score} | ({"holdout": research.holdout} if research.holdout else {})
    denied = await consent.ask(job, commands) if await host.needs_approval(job) else {}
    if isinstance(denied, NeedsApproval):
        return denied
    if denied:
        return measured.model_copy(update={"error": "; ".join(denied.values())})
    for name, command in commands.items():
        async with host.throwaway(job, commit=measured.commit) as environment:
            ran = await run_for_evidence(environment, job, command, keep_stdout=True)
        number = last_number(ran.stdout)
        if ran.exit_code or number is None:
            lacks = "" if ran.exit_code else "its standard output does not end with a finite number: "
            return measured.model_copy(update={"error": lacks + describe(command, ran, ERROR_CHARS)})
        measured = measured.model_copy(update={name: number})
    return measured
