"""How a `run` check is judged. Its exit code is the word of code that the worker can change, so it is not enough."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from missionlog.agents.ecosystems import measure
from missionlog.agents.ecosystems.ecosystem import Change
from missionlog.agents.ecosystems.measure import MeasureChanges, Replacements
from missionlog.domain.mission.checks.test_results import Comparison, RunResults, compare
from missionlog.domain.mission.checks.test_verdict import RunVerdict, could_be_met, decide, passes

Run = Callable[[Replacements], Awaitable[RunResults]]


async def judge(
    command: str,
    directory: Path,
    changes: Sequence[Change],
    run: Run,
    *,
    baseline: RunResults | None = None,
    may_change: Sequence[str] = (),
) -> RunVerdict:
    """Run the check on the final files and, only if the measure was changed, again with the measure as it was.

    `changes` are all the files that differ from the start, and `directory` is read for the others.

    `run(replacements)` takes a fresh copy of the final files, applies the replacements, calls `listed.remove_stale`,
    and runs the command under a `Recording`. It must make the removals first and write through no link. Where a
    replacement equals the change's `before`, it should also bring back the file's mode, or the link that it was.

    Without a `baseline`, the first run makes one, with every change undone.
    """
    if baseline is None:
        baseline = await run({change.path: change.before for change in changes})
    changed = await to_thread(measure.find, command, directory, changes, baseline, may_change)
    exempt_changed = bool(changed.exempt)
    final = await run({})
    now = await to_thread(compare, baseline, final)

    restored, with_old_measure = changed.as_it_was, None
    if not changed.had_tests and now.passed:
        # The first tests are the work, with whatever had to be added to run them.
        restored = _without(restored, changed.added | changed.extended)
    if restored and could_be_met(now, exempt_changed=exempt_changed):
        with_old_measure = await run(restored)
        old = await to_thread(compare, baseline, with_old_measure)
        if not passes(old, exempt_changed=exempt_changed):
            if _may_be_flaky(old):
                with_old_measure = await run(restored)
            elif _wants_new_tests(old, now, changed):
                restored = _without(restored, changed.extended)
                with_old_measure = await run(restored) if restored else None
    return await to_thread(
        decide, baseline, final, with_old_measure, measure_changed=list(restored), exempt_changed=exempt_changed
    )


def _may_be_flaky(old: Comparison) -> bool:
    """Only tests that passed at the start failed. If the worker broke them, they will fail again."""
    return bool(old.newly_failing) and not old.still_failing and old.all_were_seen()


def _wants_new_tests(old: Comparison, now: Comparison, changed: MeasureChanges) -> bool:
    """Every old test passed and the command still failed, as it does if it demands coverage or names a new file."""
    tests_passed = bool(old.passed) and not old.failing and not old.run.cut_short and old.all_were_seen()
    return tests_passed and bool(now.added) and bool(changed.extended)


def _without(replacements: Replacements, paths: frozenset[str]) -> Replacements:
    return {path: content for path, content in replacements.items() if path not in paths}
