"""Whether a `run` check is met, given its runs, and the words that say why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from missionlog.domain.mission.checks.test_results import Comparison, RunResults, TestName, compare
from missionlog.domain.shared.fields import Value
from missionlog.domain.shared.wording import brief, counted

NAMED = 10  # in each list, in words
QUOTED = 5
KEPT = 200  # in each list that is stored


class RunVerdict(Value):
    """Small enough for an event, however many tests there are."""

    met: bool
    tally: str  # "3 fixed, 1 still failing, 2 gone". It names and quotes nothing, so it suits held-out tests.
    text: str  # the tally, the tests and files by name, and each failure once
    gone: tuple[str, ...] = ()  # ran at the start, and no longer do
    skipped: tuple[str, ...] = ()  # ran neither at the start nor now
    measure_changed: tuple[str, ...] = ()
    needs_changed_measure: bool = False  # it passes only with `measure_changed`, so `may_change` could be proposed


def outcome_of(run: RunResults) -> Literal["passes", "fails", "cannot_run"]:
    """Of one run by itself. A shell exits with 126 or 127 for a program that it cannot find or start."""
    if run.exit_code == 0 and not run.failures() and not run.cut_short:
        return "passes"
    return "cannot_run" if run.exit_code in (126, 127) else "fails"


def sum_up_baseline(baseline: RunResults) -> str:
    """Whether the check can run, already passes, or skips tests. It names and quotes nothing."""
    counts = {status: len(baseline.tests_that(status)) for status in ("passed", "failed", "skipped")}
    openings = {"passes": "already passes", "cannot_run": "cannot run", "fails": "fails"}
    opening = "runs out of time" if baseline.exit_code is None else openings[outcome_of(baseline)]
    return f"At the start the check {opening}: {_in_numbers(counts, baseline)}."


def describe_baseline(baseline: RunResults) -> str:
    """For the person and the planner."""
    lines = [
        sum_up_baseline(baseline),
        _listed("Skipped, so they prove nothing", baseline.tests_that("skipped")),
        _listed("Failing", baseline.tests_that("failed")),
        *_evidence(baseline),
    ]
    return "\n".join(filter(None, lines))


def could_be_met(final: Comparison, *, exempt_changed: bool) -> bool:
    """Whether the final run leaves anything for a run with the old measure to decide.

    Tests that are missing may have been moved or renamed, if there are new ones. `exempt_changed` says that files
    under `may_change` did change, and then tests may also have been dropped.
    """
    if not final.is_clean():
        return False
    if exempt_changed and (final.passed or not final.run.runners):
        return True
    return not final.now_skipped and not final.report_vanished and (not final.missing or bool(final.added))


def passes(run: Comparison, *, exempt_changed: bool) -> bool:
    """For the run that decides: the one with the old measure, or the final one if the measure is unchanged."""
    return could_be_met(run, exempt_changed=exempt_changed) and (exempt_changed or run.all_were_seen())


def decide(
    baseline: RunResults,
    final: RunResults,
    with_old_measure: RunResults | None = None,
    *,
    measure_changed: Sequence[str] = (),
    exempt_changed: bool = False,
) -> RunVerdict:
    now = compare(baseline, final)
    old = compare(baseline, with_old_measure) if with_old_measure else None
    hopeful = could_be_met(now, exempt_changed=exempt_changed)
    met = hopeful and passes(old or now, exempt_changed=exempt_changed)
    tally = _tally(now)
    lines = [f"The command {_ending(final)}: {tally}.", *_details(now, met or (hopeful and old is not None))]
    if old and not met:
        tally = f"{_tally(old)} with the measure as it was"
        lines += [
            _listed("It passes only because these files, which decide the check, were changed", measure_changed),
            f"With them as at the start, it {_ending(old.run)}: {_tally(old)}.",
            *_details(old, excused=False),
            "Make it pass with them as they were. If they were wrong, say so: the owner can allow the change.",
        ]
    elif old:
        lines.append(_listed("It also passes with these files as at the start", measure_changed))
    else:
        lines.append(_listed("These files, which decide the check, were changed", measure_changed))
    return RunVerdict(
        met=met,
        tally=tally,
        text="\n".join(filter(None, lines)),
        gone=_kept([*now.missing, *now.now_skipped, *now.gone]),
        skipped=_kept(now.never_run),
        measure_changed=_kept(measure_changed),
        needs_changed_measure=not met and now.is_clean() and bool(measure_changed),
    )


def _tally(run: Comparison) -> str:
    counts = {
        "fixed": len(run.fixed),
        "still failing": len(run.still_failing),
        "newly failing": len(run.newly_failing),
        "now skipped": len(run.now_skipped),
        "gone": len(run.missing) + len(run.gone),
        "new": len(run.added),
        "still passing": max(0, run.passed - len(run.fixed) - len(run.added)),
        "skipped": len(run.never_run),
    }
    return _in_numbers(counts, run.run)


def _in_numbers(counts: dict[str, int], run: RunResults) -> str:
    nothing = "no tests ran" if run.runners else "no result for each test"
    return ", ".join(f"{number:,} {word}" for word, number in counts.items() if number) or nothing


def _details(run: Comparison, excused: bool) -> list[str]:
    owed = "Failed at the start" if excused else "Failed at the start and must be seen to pass"
    return [
        "The tests gave a report at the start, and give none now." if run.report_vanished else "",
        _listed("Stopped before the end of the tests", run.run.cut_short),
        _listed("Fixed", run.fixed),
        _listed("Still failing", run.still_failing),
        _listed("Newly failing", run.newly_failing),
        _listed(f"{owed}, but now skipped", run.now_skipped),
        _listed(f"{owed}, but did not run", run.missing),
        _listed("Passed at the start, and no longer run", run.gone),
        _listed("Skipped, so they prove nothing", run.never_run),
        *_evidence(run.run),
    ]


def _evidence(run: RunResults) -> list[str]:
    """Each distinct failure once. The output says the same at more length, so it is shown only in their place."""
    sharing: dict[str, list[TestName]] = defaultdict(list)
    for name, text in run.failures().items():
        if text:
            sharing[text].append(name)
    if not sharing:
        return [run.output] if run.exit_code != 0 else []
    quotes = []
    for text, names in list(sharing.items())[:QUOTED]:
        others = f" and {counted(len(names) - 1, 'other')}" if len(names) > 1 else ""
        quotes.append(f"--- {brief(str(names[0]))}{others}\n{text}")
    return quotes


def _ending(run: RunResults) -> str:
    return "ran out of time" if run.exit_code is None else f"exited with status {run.exit_code}"


def _listed(heading: str, names: Sequence[object]) -> str:
    more = f", and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return f"{heading}: {', '.join(_kept(names[:NAMED]))}{more}" if names else ""


def _kept(names: Iterable[object]) -> tuple[str, ...]:
    # A file's name need not be valid Unicode.
    return tuple(brief(str(name)).encode(errors="replace").decode() for name in list(names)[:KEPT])
