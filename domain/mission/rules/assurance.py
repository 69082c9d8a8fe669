"""What a mission's last verdict rests on: what a check proved, what was judged, and what nobody looked at."""

from collections.abc import Iterator, Sequence

from missionlog.domain.mission.assurance import Assurance
from missionlog.domain.mission.events import Graded, VerdictRecorded
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.wording import brief, counted

MOST_NAMED = 5


def assurance_of(mission: Mission) -> Assurance:
    verdict = mission.verdict
    if not verdict or not verdict.final:
        return Assurance(not_looked_at=("The work had no final verdict.",) if mission.rubric else ())
    criteria = {criterion.id: criterion for criterion in mission.rubric}
    met = [(criteria[grade.id], grade) for grade in verdict.criteria if grade.met and grade.id in criteria]
    judge = "a model" if mission.spec.evaluator == "model" else "an external evaluator"
    judged = [f"{_named(criterion)}, by {judge}." for criterion, _ in met if not criterion.check]
    if verdict.reviewed and mission.spec.review and verdict.verdict == "satisfied":
        judged.append(f"That the changes serve the goal, by {judge}.")
    gaps = [gap for criterion, grade in met for gap in _gaps_of_check(mission, criterion, grade)]
    return Assurance(
        proved=tuple(_proof(criterion, grade) for criterion, grade in met if criterion.check),
        judged=tuple(judged),
        not_looked_at=(*gaps, *_gaps_of_review(mission, verdict)),
    )


def _named(criterion: Criterion) -> str:
    return f"{criterion.id} ({brief(criterion.text, 80)})"


def _proof(criterion: Criterion, grade: Graded) -> str:
    assert criterion.check
    tally = f": {grade.tests.tally}" if grade.tests and grade.tests.tally else ""
    return f"{_named(criterion)}, by `{brief(criterion.check.describe(), 120)}`{tally}."


def _gaps_of_check(mission: Mission, criterion: Criterion, grade: Graded) -> Iterator[str]:
    name, tests = criterion.id, grade.tests
    if criterion.check and not criterion.reads_files and not mission.spec.research:
        yield f"{name} rests on a value that a task reported, which the platform did not measure."
    if not tests:
        return
    if tests.met_at_start:
        yield f"{name} was met before any work, so it shows only that nothing broke."
    if not tests.tally:
        yield f"{name} gave no result for each test, so only its exit code counts."
    if tests.changed_tools:
        yield f"{name} ran with tools that a worker installed or changed: {_some(tests.changed_tools)}."
    if tests.skipped:
        yield f"{name} skipped these tests, at the start too: {_some(tests.skipped)}."
    if tests.gone:
        yield f"{name} no longer runs these tests, which passed at the start: {_some(tests.gone)}."
    if tests.measure_changed and criterion.check and criterion.check != criterion.check.without_allowances():
        yield f"{name} lets the work change what measures it, and these changed: {_some(tests.measure_changed)}."


def _gaps_of_review(mission: Mission, verdict: VerdictRecorded) -> Iterator[str]:
    if mission.planning.has_model_task and verdict.verdict == "satisfied" and not verdict.reviewed:
        yield "No evaluator read the changes to the files."
    if verdict.not_read:
        yield f"The evaluator did not read the whole diff of: {', '.join(verdict.not_read)}."
    if pages := [page for task in mission.graph.current() for page in task.unverified_citations]:
        yield f"No task was seen to fetch {counted(len(pages), 'cited page')}: {_some(pages)}."


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(brief(name, 120) for name in names[:MOST_NAMED]) + more
