"""The `run` checks after a model's work: each is held against its baseline, and against its measure as it was."""

from collections.abc import Mapping, Sequence
from io import BytesIO

from missionlog.agents.checks import baseline as baselines
from missionlog.agents.checks import held_out, tools, variables
from missionlog.agents.checks.base import Measured
from missionlog.agents.checks.run import PASSED_CHARS
from missionlog.agents.checks.runner import CheckRunner, OneRun
from missionlog.agents.checks.work import Versions
from missionlog.agents.ecosystems import measure, procedure, untrusted
from missionlog.agents.ecosystems.measure import Replacements
from missionlog.agents.environment.output import excerpt, tail
from missionlog.domain.mission.checks.base import Finding, RunFindings
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.checks.test_verdict import RunVerdict, outcome_of

_NO_REPORT = "With them the test runner gave no result for any test, so nothing shows that it ran."
_TOOLS_DECIDE = (
    "With them, what failed at the start passes even on the files as at the start, so they decide the check. "
    "Put them back as they were, and mend the files."
)


async def judge_all(runner: CheckRunner, checks: Mapping[str, RunCheck]) -> Measured:
    in_order = list(checks.values())
    at_start, made = await baselines.obtain(runner, in_order)
    at_end = await runner.at_end(in_order)
    changed_tools = await tools.changed_by_workers(runner.job, runner.files)
    changed_tools = sorted({*changed_tools, *await runner.host.installed_after_work(runner.job)})
    with_tools = at_start
    if changed_tools and await tools.can_be_tried(runner.job, runner.files, changed_tools):
        with_tools = await runner.at_start(in_order)
    found = {}
    for place, name in enumerate(checks):
        judge = _CheckJudge(runner, in_order[: place + 1], at_start[place], at_end[place])
        found[name] = await judge.finding(changed_tools, with_tools[place])
    return Measured(found, made)


class _CheckJudge:
    """For the last of `checks`. Whenever it is run again, those before it are too, as they may build what it needs."""

    def __init__(self, runner: CheckRunner, checks: Sequence[RunCheck], baseline: RunResults, final: OneRun) -> None:
        self._runner, self._checks, self._check = runner, checks, checks[-1]
        self._baseline, self._final = baseline, final.results
        # The checks before it ran the workers' code, so what they wrote only this time is the workers' doing.
        usual = set(baseline.written)
        self._work = runner.work.followed_by(change for change in final.written_before if change.path not in usual)

    async def finding(self, all_changed_tools: Sequence[str], with_tools: RunResults) -> Finding:
        allowed = measure.with_contents(self._check.may_change)
        changed_tools = [path for path in all_changed_tools if not untrusted.matches(path, allowed)]
        if changed_tools and tools.were_lacking(self._baseline):
            self._baseline = with_tools
        verdict = await self._verdict()
        # The baseline may demand tests that the person has since dropped. Changed tools could spoil a new one.
        may_be_outdated = not verdict.met and outcome_of(self._final) == "passes" and not changed_tools
        if may_be_outdated and await self._runner.digest_at_start() != self._baseline.files:
            self._baseline = (await self._runner.at_start(self._checks))[-1]
            verdict = await self._verdict()
        fault = await self._fault_of_tools(with_tools) if changed_tools and verdict.met else ""
        notes = [tools.describe(changed_tools, fault) if changed_tools else "", variables.not_set(self._check)]
        is_held_out = bool(self._check.read)
        tests = RunFindings(
            met_at_start=outcome_of(self._baseline) == "passes",
            tally=verdict.tally if (self._final.runners or self._baseline.runners) and not fault else "",
            gone=() if is_held_out else verdict.gone,
            skipped=() if is_held_out else verdict.skipped,
            measure_changed=(*verdict.measure_changed, *(changed_tools if fault else ())),
            changed_tools=tuple(all_changed_tools),
            needs_changed_measure=verdict.needs_changed_measure or bool(fault),
            results_sha256=None if is_held_out else await baselines.store(self._runner.job, self._final),
        )
        text = "\n".join(filter(None, [await self._text(verdict), *notes]))
        return Finding(verdict.met and not fault, text, tests=tests)

    async def _verdict(self) -> RunVerdict:
        changes = await self._runner.files.run(self._work.with_contents)
        before = {change.path: change.before for change in changes}

        async def run(replacements: Replacements) -> RunResults:
            if not replacements:
                return self._final
            put_back = await self._runner.files.run(self._as_versions, replacements, before)
            return await self._runner.last_with(self._checks, put_back)

        check, directory = self._check, self._runner.job.directory
        return await procedure.judge(
            check.run, directory, changes, run, baseline=self._baseline, may_change=check.may_change
        )

    def _as_versions(self, replacements: Replacements, before: Replacements) -> Versions:
        """A file that goes back whole gets its mode again, or is the link that it was."""
        undone = self._work.undone
        whole = {path: undone[path] for path, content in replacements.items() if content == before[path]}
        return whole | {
            path: None if content is None else self._work.contents.add(BytesIO(content))
            for path, content in replacements.items()
            if path not in whole
        }

    async def _fault_of_tools(self, with_tools: RunResults) -> str:
        if tools.do_the_work(self._baseline, with_tools):
            return _TOOLS_DECIDE
        runner = self._runner
        if not self._final.tests_that("passed") and await runner.files.run(
            measure.calls_known_runner, self._check.run, runner.job.directory
        ):
            return _NO_REPORT
        return ""

    async def _text(self, verdict: RunVerdict) -> str:
        check, final = self._check, self._final
        if check.read:
            numbers = f"The check {'passes' if verdict.met else 'fails'}: {verdict.tally}."
            return await held_out.withhold(self._runner.job, check, verdict.text, final, numbers)
        output = tail(final.output, PASSED_CHARS) if verdict.met and not final.runners else ""
        return f"$ {excerpt(check.run, 500)}\n{verdict.text}\n{output}".strip()
