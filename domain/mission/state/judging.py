"""The rubric, and what checks and evaluators have made of the work."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from missionlog.domain.mission import events as e
from missionlog.domain.mission.checks.base import BaseCheck
from missionlog.domain.mission.outcomes import CheckBaseline, CheckResult
from missionlog.domain.mission.rubric import Criterion


class Basis(NamedTuple):
    """How things stood when an evaluation began."""

    revision: int
    endings: int
    idle: bool
    checks: tuple[CheckResult, ...] = ()
    files_at: int | None = None


class AcceptedAmendment(NamedTuple):
    before: tuple[Criterion, ...]
    proposal: e.RubricProposed
    by: str
    at: datetime
    verdicts_before: int  # how many final verdicts were on earlier rubrics


class Judging(Struct, frozen=True, kw_only=True, gc=False):
    rubric: tuple[Criterion, ...]
    checks_only: bool  # every criterion has a check, so no evaluator is needed
    proposal: e.RubricProposed | None = None
    amendments: tuple[AcceptedAmendment, ...] = ()

    revision: int = 0  # rises when a task, the rubric or the steering changes
    endings: int = 0  # tasks that ended, and declarations of completion
    judged_endings: int = 0
    checking: int | None = None  # the revision that the last checks job began at
    checked: tuple[CheckResult, ...] | None = None
    checked_files_at: int | None = None
    baselines: tuple[CheckBaseline, ...] = ()
    baseline_tried: bool = False  # by the job at the start; the checks make any that it did not

    basis: Basis | None = None
    evaluations: int = 0
    evaluation_began_at: datetime | None = None
    unreadable: int = 0  # answers in a row that were not verdicts
    held: e.VerdictHeld | None = None
    verdict: e.VerdictRecorded | None = None
    verdict_at: datetime | None = None
    verdict_version: int = 0
    final_verdicts: tuple[e.VerdictRecorded, ...] = ()
    guidance: str = ""  # the last final verdict's, and that of the latest interim one since

    advances: int = 0  # rises when the graph advances or a person steps in, which ends every streak
    same_iterations: int = 0

    def baseline_of(self, check: BaseCheck) -> CheckBaseline | None:
        return next((each for each in self.baselines if each.check == check.without_allowances()), None)

    @property
    def verdicts_on_rubric(self) -> tuple[e.VerdictRecorded, ...]:
        """The final verdicts that graded the present rubric."""
        return self.final_verdicts[self.amendments[-1].verdicts_before if self.amendments else 0 :]
