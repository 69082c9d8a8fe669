"""Continuing: a new mission, with a new goal, on the files that another has left."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from missionlog.domain.mission import events as e
from missionlog.domain.mission.checks.base import BaseCheck
from missionlog.domain.mission.files.changes import FileChange, earliest, is_directory, latest, net
from missionlog.domain.mission.rules import web
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, Invalid
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.wording import brief

MOST_CHANGES_TOLD = 200
MOST_CHARACTERS_TOLD = 20_000  # of the goal, and of the summary
_OF_THE_EARLIER_GOAL = ("tasks", "kind", "planner", "title", "files", "propose")


def must_be_continuable(earlier: Mission) -> None:
    if earlier.spec.research:
        raise Conflict("a research mission has no directory of its own to go on in; fork it instead")
    if not earlier.ending:
        raise Conflict(f"the mission is {earlier.status}; wait for its end or cancel it, or steer it instead")
    if earlier.jobs_touching_files:
        raise Conflict("the mission has ended, but a task of it still runs; wait for that, or stop the task")


def spec_of(earlier: Mission, changes: Mapping[str, Any]) -> MissionSpec:
    """Its settings and its checks. Criteria that a model judges were about the earlier goal, and are dropped."""
    settings = {name: value for name, value in vars(earlier.spec).items() if name not in _OF_THE_EARLIER_GOAL}
    settings |= {"budget": earlier.spending.budget, "max_iterations": earlier.lifecycle.max_iterations}
    settings |= {**changes, "web": web.passed_on(earlier, changes.get("web"))}
    added = changes.get("rubric", ())
    given_anew = [_what_it_measures(criterion.check) for criterion in added if criterion.check]
    kept = [each for each in earlier.rubric if each.check and _what_it_measures(each.check) not in given_anew]
    settings["rubric"] = [*kept, *added]
    if not settings.get("tasks"):
        if earlier.spec.planner == "external":
            settings.setdefault("planner", "external")
        if settings["worker"] == "shell":  # a goal in words has no commands
            settings["worker"] = "model"
        if not settings["rubric"]:
            settings["kind"] = "goal"
    try:
        return MissionSpec.model_validate(settings)
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None


def _what_it_measures(check: BaseCheck) -> object:
    return check.model_dump(exclude={"may_change", "env"})


def must_keep_its_measure(earlier: Mission, spec: MissionSpec, changes: Sequence[FileChange]) -> None:
    """The new mission takes its files as given. A weakened test that was refused in the earlier one would then pass."""
    standing = {change.path for change in net(changes) if change.before != change.after}
    checks = {criterion.id: criterion.check for criterion in earlier.rubric}
    kept = [criterion.check.model_dump(exclude={"env"}) for criterion in spec.rubric if criterion.check]
    verdicts = earlier.judging.verdicts_on_rubric
    for grade in verdicts[-1].criteria if verdicts else ():
        check, tests = checks.get(grade.id), grade.tests
        if not (check and tests and tests.needs_changed_measure and check.model_dump(exclude={"env"}) in kept):
            continue
        if refused := sorted(standing.intersection(tests.measure_changed)):
            raise Conflict(
                f"check {grade.id} passed only because the mission changed {brief(', '.join(refused), 300)}, and a "
                "continuation would take that as given; undo the mission first, fork it, or accept the change with "
                "`may_change` (--may-change)"
            )


def told_of(earlier: Mission, changes: Sequence[FileChange]) -> e.EarlierMission:
    assert earlier.ending
    lines = _in_words(changes)
    if len(lines) > MOST_CHANGES_TOLD:
        lines[MOST_CHANGES_TOLD:] = [f"and {len(lines) - MOST_CHANGES_TOLD:,} more"]
    return e.EarlierMission(
        id=earlier.id,
        goal=_cut(earlier.spec.goal),
        status=earlier.status,
        summary=_cut(earlier.lifecycle.synthesis or earlier.ending.result.summary),
        changes=tuple(lines),
    )


def _cut(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS_TOLD else text[:MOST_CHARACTERS_TOLD] + "\n[cut here]"


def _in_words(changes: Sequence[FileChange]) -> list[str]:
    first, lines = earliest(changes), []
    for path, after in sorted(latest(changes).items()):
        before = first[path]
        if before != after and not is_directory(after or before):
            kind = "changed" if before and after else "added" if after else "removed"
            lines.append(f"{kind}: {brief(path, 300)}")
    return lines
