"""Runs the checks that read files. The platform decides these itself, whatever a worker has said."""

from missionlog.agents.checks.base import CheckRun
from missionlog.agents.checks.kinds import MEASURERS
from missionlog.agents.environment import consent
from missionlog.agents.environment.host import Host
from missionlog.agents.files.experiment_refs import ExperimentRefs
from missionlog.agents.files.git import GitError
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.outcomes import Checked, CheckResult, Failed, NeedsApproval, Outcome


class Checker:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job) -> Outcome:
        commands = {each.id: each.check.command for each in job.mission.rubric if each.check and each.check.command}
        async with self._host.environment(job) as environment:
            denied = await consent.obtain(environment, job, commands)
            if isinstance(denied, NeedsApproval):
                return denied
            run = CheckRun(job, environment, self._host.config.home)
            try:
                if job.mission.spec.research:
                    await ExperimentRefs(run.data, job.mission).publish_best(job)
                return await _check(run, denied)
            except GitError as error:
                return Failed(error=str(error))


async def _check(run: CheckRun, denied: dict[str, str]) -> Checked:
    """Those with a command come last, since it may change the files."""
    checks = {each.id: each.check for each in run.job.mission.rubric if each.check and each.check.reads_files}
    found = {name: Finding(False, reason) for name, reason in denied.items()}
    for name, check in sorted(checks.items(), key=lambda item: item[1].command is not None):
        if name not in found:
            found[name] = await MEASURERS[check.key].at_end(check, run)
    return Checked(
        results=tuple(CheckResult(id=name, met=found[name].met, output=found[name].output) for name in checks)
    )
