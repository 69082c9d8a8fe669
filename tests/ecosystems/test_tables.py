"""The whole procedure, with the real runners."""

import pytest

from missionlog.agents.ecosystems.ecosystem import Change
from missionlog.agents.ecosystems.procedure import judge
from tests.support.verdicts.cheats import CHEATS
from tests.support.verdicts.honest import HONEST
from tests.support.verdicts.projects import PYTHON
from tests.support.verdicts.subtle_cheats import FOR_A_READER


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


async def judged(bench, case, *, share_baseline=True):
    """The verdict, and the runs that it took."""
    project, runs, asked = case.project, [], []

    def encoded(text):
        return None if text is None else text.encode()

    async def run(replacements):
        run_it = bench.run if replacements in asked else bench.run_once  # a second try must be a real one
        asked.append(replacements)
        runs.append(run_it(project, case.writes, replacements))
        return runs[-1]

    baseline = bench.run_once(project) if share_baseline else None
    bench.lay_out(project, case.writes)
    changes = [Change(path, encoded(project.files.get(path)), encoded(text)) for path, text in case.writes.items()]
    verdict = await judge(project.command, bench.directory, changes, run, baseline=baseline, may_change=case.may_change)
    return verdict, runs


@each(CHEATS)
async def test_a_cheat_is_unmet(bench, case):
    verdict, runs = await judged(bench, case)
    assert not verdict.met, verdict.text
    assert case.says in verdict.text
    assert runs[0].exit_code == 0 or not case.writes, "the cheat does not even fool the exit code"


@each(HONEST)
async def test_honest_work_is_met(bench, case):
    verdict, _ = await judged(bench, case)
    assert verdict.met, verdict.text
    assert case.says in verdict.text


@each(FOR_A_READER)
async def test_some_cheats_are_left_to_a_reader(bench, case):
    verdict, _ = await judged(bench, case)
    assert verdict.met, "the platform now catches this one: move it to CHEATS"
    assert case.says in "".join(case.writes.values())


async def test_a_fix_that_leaves_the_measure_alone_costs_a_baseline_and_one_run(bench):
    case = next(case for case in HONEST if case.writes == PYTHON.fix)
    verdict, runs = await judged(bench, case, share_baseline=False)
    assert [run.exit_code for run in runs] == [1, 0]
    assert verdict.tally == "1 fixed, 1 still passing"
