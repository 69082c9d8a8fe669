"""Each test of a `run` check, before any work and at the latest verdict."""

import asyncio

from missionlog.contracts import models as m
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import NotFound
from missionlog.projections.queries.paging import sliced
from missionlog.store.log.database import Database
from missionlog.store.log.streams import mission_stream


async def page(
    database: Database, mission: Mission, criterion: str, words: str, cursor: str | None, limit: int
) -> m.CheckedTestPage:
    """Held-out tests are not listed."""
    check = next((each.check for each in mission.rubric if each.id == criterion), None)
    if not isinstance(check, RunCheck):
        raise NotFound(f"the rubric has no criterion {criterion!r} with a `run` check")
    baseline, grades = mission.judging.baseline_of(check), mission.verdict.criteria if mission.verdict else ()
    first = baseline.sha256 if baseline and not check.read else ""
    last = next((grade.tests.results_sha256 for grade in grades if grade.id == criterion and grade.tests), None) or ""
    blobs = await database.blobs(mission_stream(mission.workspace, mission.id), [first, last])
    tests = await asyncio.to_thread(_side_by_side, blobs.get(first), blobs.get(last), words.casefold())
    chosen, following = sliced(tests, cursor, limit)
    return m.CheckedTestPage(
        items=list(chosen),
        next_cursor=following,
        total=len(tests),
        baseline=baseline.text if baseline else None,
        has_run_since=last in blobs,
    )


def _side_by_side(first: bytes | None, last: bytes | None, words: str) -> list[m.CheckedTest]:
    """Those that fail now come first, then those that changed, and last those that always passed."""
    start, now = (
        RunResults.model_validate_json(blob) if blob else RunResults(exit_code=None) for blob in (first, last)
    )
    before, after, failures = start.statuses(), now.statuses(), start.failures() | now.failures()
    tests = [
        m.CheckedTest(name=str(name), at_start=before.get(name), now=after.get(name), failure=failures.get(name))
        for name in before | after
        if words in str(name).casefold()
    ]
    return sorted(
        tests,
        key=lambda test: (test.now != "failed", test.now == test.at_start, test.at_start == "passed", test.name),
    )
