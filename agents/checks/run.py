"""The `run` check: a command that must exit 0."""

from missionlog.agents.checks import unchanged
from missionlog.agents.checks.base import CheckRun, Measurer
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.output import excerpt
from missionlog.agents.environment.process import CommandResult
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.store.errors import raise_if_host_fault

COMMAND_TIMEOUT_S = 1800.0
FAILED_CHARS = 8_000
PASSED_CHARS = 1_000
_REPORTING_S = 5


class RunMeasurer(Measurer[RunCheck]):
    async def at_end(self, check: RunCheck, run: CheckRun) -> Finding:
        ran = await run_for_evidence(run.environment, run.job, check.run)
        met = ran.exit_code == 0
        return Finding(met, describe(check.run, ran, PASSED_CHARS if met else FAILED_CHARS))


async def run_for_evidence(
    environment: Environment, job: Job, command: str, *, keep_stdout: bool = False
) -> CommandResult:
    """A command that hangs is ended before the job's own deadline, so that the hang is what gets reported."""
    try:
        if environment.real_directory.exists():
            await for_jobs.run(job.mission.id, unchanged.remove_bytecode, environment.real_directory)
    except (OSError, RecursionError) as error:
        raise_if_host_fault(error)
        return CommandResult(CANNOT_START, f"it was not run, as cached bytecode could not be removed: {error}")
    left = (job.lease.deadline - job.now()).total_seconds() - _REPORTING_S
    timeout_s = max(1, min(COMMAND_TIMEOUT_S, left))
    return await environment.run(command, timeout_s=timeout_s, as_task=False, keep_stdout=keep_stdout)


def describe(command: str, ran: CommandResult, limit: int) -> str:
    ending = "ran out of time" if ran.timed_out else f"exited with status {ran.exit_code}"
    return f"`{excerpt(command, 500)}` {ending}\n{excerpt(ran.output, limit, ran.length).strip()}".strip()
