"""What is read from a stream when it is asked for: a mission's feed, transcripts and artifacts, and messages."""

from collections.abc import Sequence
from itertools import accumulate

from missionlog.contracts import models as m
from missionlog.domain.conversation.conversation import MessagePosted
from missionlog.domain.mission import events as e
from missionlog.domain.mission.feed import feed_line, notice
from missionlog.domain.mission.session import session_of
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.shared.moments import moment_of
from missionlog.projections.queries.paging import offset_of, sliced
from missionlog.projections.queries.shown_entries import show_entry
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository
from missionlog.store.log.sessions import read_session, sessions_of
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import mission_stream

PAGE_BYTES = 16 * 2**20


async def as_it_was(repository: Repository, mission: Mission, at: str | None) -> Mission:
    """At a version or a time, as a person gives it."""
    if at is None:
        return mission
    stream = await repository.as_of(mission_stream(mission.workspace, mission.id), moment_of(at, mission.version))
    then: Mission | None = stream.state
    if then is None:
        raise NotFound(f"the mission had not started at {at}")
    return then


async def stored_page(
    repository: Repository, stream: str, after: int, limit: int
) -> tuple[Sequence[StoredEvent], str | None]:
    stored = await repository.stored(stream, after, limit + 1)
    return stored[:limit], str(after + limit) if len(stored) > limit else None


async def feed(repository: Repository, stream: str, after: int, limit: int) -> m.Page[m.FeedItem]:
    """`limit` counts events, and not all of them make a line."""
    stored, cursor = await stored_page(repository, stream, after, limit)
    items = [
        m.FeedItem(
            version=record.version,
            time=record.time,
            actor=record.actor,
            type=type(record.event).__name__,
            text=line,
            task=record.event.key if isinstance(record.event, e.TaskEvent | e.StallWarned) else None,
            task_number=record.event.task if isinstance(record.event, e.TaskEvent | e.StallWarned) else None,
            priority=told.priority if (told := notice(record.event)) else "normal",
        )
        for record in map(codec.decode, stored)
        if (line := feed_line(record.event))
    ]
    return m.Page(items=items, next_cursor=cursor)


async def messages(repository: Repository, stream: str, after: int, limit: int) -> m.Page[m.Message]:
    stored, cursor = await stored_page(repository, stream, after, limit)
    items = [
        m.Message(version=record.version, time=record.time, actor=record.actor, **vars(record.event))
        for record in map(codec.decode, stored)
        if isinstance(record.event, MessagePosted)
    ]
    return m.Page(items=items, next_cursor=cursor)


async def transcript(
    database: Database, stream: str, mission: Mission, key: str | None, cursor: str | None, limit: int
) -> m.Page[m.TranscriptEntry]:
    """Session by session, in the order in which they began. A cursor is `SESSION.ENTRY`, both as numbers."""
    names = [session_of(mission, mission.graph.named(key).job)] if key else await sessions_of(database, stream)
    first, _, entry = (cursor or "0.0").partition(".")
    items: list[m.TranscriptEntry] = []
    after = offset_of(entry)
    for index in range(offset_of(first), len(names)):
        for recorded in await read_session(database, stream, names[index], after, limit + 1 - len(items)):
            if len(items) == limit:
                return m.Page(items=items, next_cursor=f"{index}.{recorded.number - 1}")
            items.append(show_entry(mission, names[index], recorded))
        after = 0
    return m.Page(items=items)


async def artifacts(
    database: Database, stream: str, mission: Mission, cursor: str | None, limit: int, with_content: bool
) -> m.Page[m.ArtifactView]:
    every = [(task, artifact) for task in mission.graph if task.result for artifact in task.result.artifacts]
    sizes = accumulate(artifact.size or 0 for _, artifact in sliced(every, cursor, limit)[0])
    chosen, following = sliced(every, cursor, max(1, sum(size <= PAGE_BYTES for size in sizes)))
    blobs = await database.blobs(stream, [artifact.sha256 or "" for _, artifact in chosen]) if with_content else {}
    items = []
    for task, artifact in chosen:
        content = artifact.written(blobs[artifact.sha256]) if artifact.sha256 in blobs else None
        items.append(
            m.ArtifactView(
                task=task.key,
                task_number=task.number,
                iteration=task.iteration,
                **(vars(artifact) | {"content": content}),
            )
        )
    return m.Page(items=items, next_cursor=following)
