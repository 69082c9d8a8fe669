"""Runs a command whose exit code or output is evidence: a check's, or a score's."""

from collections.abc import Mapping

from missionlog.agents.checks import unchanged
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.output import Excerpt, Mask, excerpt
from missionlog.agents.environment.process import OUTPUT_CHARS, CommandResult
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.store.errors import raise_if_host_fault

COMMAND_TIMEOUT_S = 1800.0
FAILED_CHARS = 8_000
PASSED_CHARS = 1_000
_REPORTING_S = 5


def time_allowed(job: Job) -> float:
    """A command that hangs is ended before the job's own deadline, so that the hang is what gets reported."""
    left = (job.lease.deadline - job.now()).total_seconds() - _REPORTING_S
    return max(1, min(COMMAND_TIMEOUT_S, left))


async def run_for_evidence(
    environment: Environment,
    job: Job,
    command: str,
    *,
    keep_stdout: bool = False,
    env: Mapping[str, str] = {},
    mask: Mask | None = None,
) -> CommandResult:
    try:
        if environment.real_directory.exists():
            await for_jobs.run(job.mission.id, unchanged.remove_bytecode, environment.real_directory)
    except (OSError, RecursionError) as error:
        raise_if_host_fault(error)
        return CommandResult(CANNOT_START, f"it was not run, as cached bytecode could not be removed: {error}")
    # An excerpt that was masked afterwards could keep half of a secret.
    mask, output = mask or Mask({}), Excerpt(OUTPUT_CHARS)
    ran = await environment.run(
        command,
        timeout_s=time_allowed(job),
        env=env,
        on_output=lambda text: output.add(mask.piece(text)),
        as_task=False,
        keep_stdout=keep_stdout,
    )
    output.add(mask.piece("", last=True))
    return ran._replace(output=str(output), length=output.length) if output.length else ran


def describe(command: str, ran: CommandResult, limit: int) -> str:
    ending = "ran out of time" if ran.timed_out else f"exited with status {ran.exit_code}"
    return f"`{excerpt(command, 500)}` {ending}\n{excerpt(ran.output, limit, ran.length).strip()}".strip()
