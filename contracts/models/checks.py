"""The tests behind a `run` check."""

from missionlog.contracts.models.base import Answer, Page
from missionlog.domain.mission.checks.test_results import Status


class CheckedTest(Answer):
    name: str
    at_start: Status | None  # null if it was not among that run's results
    now: Status | None
    failure: str | None  # the latest


class CheckedTestPage(Page[CheckedTest]):
    total: int  # on all pages
    baseline: str | None  # how the check came out before any work, in words
    has_run_since: bool  # the latest verdict has results for each test
