"""What a person reads to judge a mission's work: its transcript as it grows, and the tests behind its checks."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Path, Query, Response

from missionlog.api.calls import Cursor, Limit, Operator, OptionalName, PathName, Reader, Words, token_router
from missionlog.api.downloads import A_DOWNLOAD, download
from missionlog.api.routes.missions import At
from missionlog.contracts import bodies as b
from missionlog.contracts import models as m
from missionlog.domain.mission.rubric import Criterion
from missionlog.projections.queries import check_tests, entries, history, paging

router = token_router(tags=["missions"])


@router.get("/missions/{mission_id}/entries")
async def list_entries(
    caller: Reader,
    mission_id: str,
    job: OptionalName = None,
    after: Annotated[int, Query(ge=0, lt=2**53, description="The `position` of an earlier answer")] = 0,
    cursor: Cursor = None,
    limit: Limit = 200,
) -> m.EntryPage:
    """The transcript for following: each page has what was recorded next, in any session."""
    mission = await caller.mission(mission_id)
    return await entries.page(caller.services.database, mission, job, paging.offset_of(cursor) or after, limit)


@router.get("/missions/{mission_id}/entries/{session}/{number}/media/{index}", **A_DOWNLOAD)
async def get_media(
    caller: Reader,
    mission_id: str,
    session: PathName,
    number: Annotated[int, Path(ge=1, lt=2**53)],
    index: Annotated[int, Path(ge=0, lt=2**53)],
) -> Response:
    """An image or a document that a tool showed to a model. `index` counts in the entry's `media`, from 0."""
    content = await entries.media(caller.services.database, await caller.mission(mission_id), session, number, index)

    async def whole() -> AsyncIterator[bytes]:
        yield content

    return await download(f"{session}-{number}-{index}", whole(), len(content))


@router.get("/missions/{mission_id}/checks/{criterion}/tests")
async def list_check_tests(
    caller: Reader,
    mission_id: str,
    criterion: PathName,
    q: Words = None,
    at: At = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> m.CheckedTestPage:
    """Each test before any work and at the latest verdict, with those that fail or changed first."""
    mission = await history.as_it_was(caller.services.repository, await caller.mission(mission_id), at)
    return await check_tests.page(caller.services.database, mission, criterion, q or "", cursor, limit)


@router.post("/rubrics/preview")
async def preview_rubric(caller: Operator, body: b.RubricText) -> m.Page[Criterion]:
    """The criteria that a mission would have with this rubric. Nothing is recorded."""
    return m.Page(items=list(body.rubric))
