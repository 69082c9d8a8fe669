"""Baselines: how each `run` check comes out on the files as they were before any work."""

from collections.abc import Mapping, Sequence

from missionlog.agents import research
from missionlog.agents.checks import held_out, variables
from missionlog.agents.checks.runner import CheckRunner
from missionlog.agents.checks.work import work_of
from missionlog.agents.environment.base import SetupFailed
from missionlog.agents.environment.host import Host
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.git import GitError
from missionlog.agents.job import Job
from missionlog.agents.workplaces.base import open_files
from missionlog.domain.mission.checks import test_verdict
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.outcomes import Baselines, CheckBaseline, Failed, Outcome


class BaselineTaker:
    """The job at a mission's start. The checks job makes any baseline that this one did not."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job) -> Outcome:
        try:
            await self._host.set_up(job)
        except (SetupFailed, FilesError, GitError) as error:
            return Baselines(checks=(), setup_error=str(error))
        if job.mission.spec.research:
            return await research.Baseline(self._host)(job)
        if await self._host.needs_approval(job):
            return Baselines(checks=())
        try:
            files = await open_files(job, self._host.config.home)
            runner = CheckRunner(self._host, job, files, await work_of(job, files))
            checks = {each.id: each.check for each in job.mission.rubric if isinstance(each.check, RunCheck)}
            _, made = await obtain(runner, list(in_order_of_running(checks).values()))
        except (FilesError, GitError) as error:
            return Failed(error=str(error))
        return Baselines(checks=tuple(made))


def in_order_of_running(checks: Mapping[str, RunCheck]) -> dict[str, RunCheck]:
    """Held-out tests come last, so that no other check sees what they leave in the copy."""
    return dict(sorted(checks.items(), key=lambda pair: bool(pair[1].read)))


async def obtain(runner: CheckRunner, checks: Sequence[RunCheck]) -> tuple[list[RunResults], list[CheckBaseline]]:
    """Each check's results at the start, and the baselines that had to be made for that."""
    job = runner.job
    stored = [await _stored(job, check) for check in checks]
    missing = [place for place, results in enumerate(stored) if results is None]
    fresh = await runner.at_start(checks[: missing[-1] + 1]) if missing else []
    made = [await _baseline(job, checks[place], fresh[place]) for place in missing]
    return [results or fresh[place] for place, results in enumerate(stored)], made


async def store(job: Job, results: RunResults) -> str:
    """Gives the hash of the blob."""
    return await job.save_blob(results.model_dump_json().encode())


async def _stored(job: Job, check: RunCheck) -> RunResults | None:
    baseline = job.mission.judging.baseline_of(check)
    content = await job.blob(baseline.sha256) if baseline else None
    return RunResults.model_validate_json(content) if content else None


async def _baseline(job: Job, check: RunCheck, results: RunResults) -> CheckBaseline:
    text = test_verdict.describe_baseline(results)
    if check.read:
        text = await held_out.withhold(job, check, text, results, test_verdict.sum_up_baseline(results))
    return CheckBaseline(
        check=check.without_allowances(),
        outcome=test_verdict.outcome_of(results),
        skipped=len(results.tests_that("skipped")),
        text="\n".join(filter(None, [text, variables.not_set(check)])),
        sha256=await store(job, results),
    )
