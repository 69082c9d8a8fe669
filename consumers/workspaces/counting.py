"""Holding work that is already under way to limits that have changed."""

import asyncio
from functools import partial

from missionlog.agents.job import Executor, Job
from missionlog.commands.handlers import limits
from missionlog.commands.handlers.consequences import change
from missionlog.commands.handlers.quotas import Quotas
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.outcomes import LimitReached, Outcome
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import OverLimit
from missionlog.domain.workspace.load import Load
from missionlog.domain.workspace.workspace import limits_of
from missionlog.projections.maintenance.projector import Projector
from missionlog.projections.queries import workspaces
from missionlog.projections.views import mission_list
from missionlog.store.errors import Unavailable
from missionlog.store.log.repository import STREAMS_A_QUERY
from missionlog.store.log.streams import load_stream


async def count_again(writer: Writer, projector: Projector, workspace: str) -> None:
    """What began before a limit was set counts towards it. A mission that a limit has paused tries again."""
    await projector.catch_up()
    load = (await writer.repository.get(load_stream(workspace))).state or Load()
    streams = sorted({*load.shares, *await mission_list.active_streams(writer.database, workspace)})
    for start in range(0, len(streams), STREAMS_A_QUERY):
        chosen = streams[start : start + STREAMS_A_QUERY]
        await asyncio.gather(*(writer.submit(partial(_count, stream)) for stream in chosen))


async def count_for_defaults(writer: Writer, projector: Projector) -> None:
    """At a start, as the host's defaults may have changed."""
    if writer.default_limits.are_counted:
        for name, workspace in (await workspaces.everything(writer.repository)).items():
            if limits_of(workspace, name, writer.default_limits) != workspace.settings.limits:
                await count_again(writer, projector, name)


def _count(stream: str, tx: Tx) -> None:
    mission = tx.stream(stream).state
    if isinstance(mission, Mission) and mission.pause and mission.pause.reason == "limit":
        change(tx, stream, partial(lifecycle.resume, reason="the workspace's limits may have changed"))
    limits.count(tx, stream)


def if_there_is_room(quotas: Quotas, executor: Executor) -> Executor:
    """A workspace that is full starts no further job."""

    async def execute(job: Job) -> Outcome:
        try:
            if isinstance(job, Job) and not job.mission.ending:
                await quotas.must_have_room(job.mission.workspace)
        except OverLimit as full:
            return LimitReached(detail=str(full))
        except Unavailable:
            pass  # the job itself waits for the database
        return await executor(job)

    return execute
