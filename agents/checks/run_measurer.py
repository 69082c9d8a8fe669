"""The `run` check. The user's own work is judged by exit codes, and a model's by more."""

from collections.abc import Mapping

from missionlog.agents.checks import baseline, judged, variables
from missionlog.agents.checks.base import CheckRun, Measured, Measurer
from missionlog.agents.checks.run import FAILED_CHARS, PASSED_CHARS, describe, run_for_evidence
from missionlog.agents.checks.runner import CheckRunner
from missionlog.agents.checks.work import work_of
from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.variables import variables_named
from missionlog.domain.mission.checks.base import Finding
from missionlog.domain.mission.checks.run import RunCheck


class RunMeasurer(Measurer[RunCheck]):
    async def at_end(self, checks: Mapping[str, RunCheck], run: CheckRun) -> Measured:
        if not run.job.mission.planning.has_model_task and not any(check.read for check in checks.values()):
            return await _by_exit_code(checks, run)
        approved = [check.run for check in checks.values()]  # a check that was denied is not among them
        runner = CheckRunner(run.host, run.job, run.files, await work_of(run.job, run.files), approved)
        return await judged.judge_all(runner, baseline.in_order_of_running(checks))


async def _by_exit_code(checks: Mapping[str, RunCheck], run: CheckRun) -> Measured:
    found, mask = {}, Mask(variables.of_all_checks(run.job.mission.rubric))
    async with run.host.environment(run.job) as environment:
        for name, check in checks.items():
            ran = await run_for_evidence(environment, run.job, check.run, env=variables_named(check.env), mask=mask)
            met = ran.exit_code == 0
            text = describe(check.run, ran, PASSED_CHARS if met else FAILED_CHARS)
            found[name] = Finding(met, f"{variables.not_set(check)}\n{text}".strip())
    return Measured(found)
