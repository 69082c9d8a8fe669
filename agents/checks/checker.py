"""Runs the checks that read files. The platform decides these itself, whatever a worker has said."""

from missionlog.agents.checks.base import CheckRun
from missionlog.agents.checks.kinds import MEASURERS
from missionlog.agents.environment import consent
from missionlog.agents.environment.host import Host
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.experiment_refs import ExperimentRefs
from missionlog.agents.files.git import GitError
from missionlog.agents.job import Job
from missionlog.agents.workplaces.base import open_files
from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.outcomes import CheckBaseline, Checked, CheckResult, Failed, NeedsApproval, Outcome


class Checker:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job) -> Outcome:
        host = self._host
        commands = {each.id: each.check.command for each in job.mission.rubric if each.check and each.check.command}
        denied = await consent.ask(job, commands) if await host.needs_approval(job) else {}
        if isinstance(denied, NeedsApproval):
            return denied
        try:
            if job.mission.spec.research:
                await ExperimentRefs(host.config.home, job.mission).publish_best(job)
            return await _check(CheckRun(job, host, await open_files(job, host.config.home)), denied)
        except (FilesError, GitError) as error:
            return Failed(error=str(error))


async def _check(run: CheckRun, denied: dict[str, str]) -> Checked:
    checks = {each.id: each.check for each in run.job.mission.rubric if each.check and each.check.reads_files}
    found = {name: Finding(False, reason) for name, reason in denied.items()}
    baselines: list[CheckBaseline] = []
    for key, measurer in MEASURERS.items():
        if own := {name: check for name, check in checks.items() if check.key == key and name not in denied}:
            measured = await measurer.at_end(own, run)
            found |= measured.findings
            baselines += measured.baselines
    results = [
        CheckResult(id=name, met=found[name].met, output=found[name].output, tests=found[name].tests) for name in checks
    ]
    return Checked(results=tuple(results), baselines=tuple(baselines), files_at=run.job.claimed.version)
