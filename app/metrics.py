"""What /metrics shows. The parts keep plain counts, and these are read only when somebody asks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sql

from missionlog.app.engine import ROLE_OF_JOB, Engine
from missionlog.app.workspace_metrics import WorkspaceMetrics
from missionlog.commands.runtime.batch import Batch
from missionlog.domain.shared.access import HOST_WORKSPACE
from missionlog.domain.shared.errors import Forbidden
from missionlog.projections.views import due_jobs
from missionlog.store.errors import Unavailable
from missionlog.store.log.streams import workspace_of
from missionlog.store.tables.schema import parked

TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")


class Figure(NamedTuple):
    name: str  # a counter's ends in _total
    meaning: str
    value: float | Mapping[str, float]
    label: str = ""  # what the keys of a mapping are


class Metrics:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._commits = self._events = 0
        self._tokens = Counter(dict.fromkeys(TOKEN_KINDS, 0))
        self._workspaces = WorkspaceMetrics(engine)
        engine.writer.on_commit.append(self._count)

    def _count(self, batch: Batch) -> None:
        self._commits += 1
        self._events += len(batch.rows)
        for stream, _, name, stored in batch.rows:
            if name == "UsageCharged":
                charged = orjson.loads(stored)["data"]
                tokens = {kind: charged["usage"][f"{kind}_tokens"] for kind in TOKEN_KINDS}
                self._tokens.update(tokens)
                self._workspaces.charged(workspace_of(stream), sum(tokens.values()), charged.get("credits"))

    async def scrape(self, token: str | None = None) -> bytes:
        of_workspaces: Iterable[Any] = ()
        with suppress(Unavailable):
            if token:
                reader = await self._engine.workspaces.authenticate(token)
                reader.must("read")
                if reader.workspace != HOST_WORKSPACE:
                    raise Forbidden(f"each workspace's figures are for tokens of the workspace `{HOST_WORKSPACE}`")
                of_workspaces = self._workspaces.families()
        try:
            stored = await self._of_the_database()
        except Unavailable:  # an outage is when the rest is wanted most
            stored = []
        is_up = Figure("database_up", "Whether the database answered this scrape", bool(stored))
        return _exposition([is_up, *stored, *self._of_this_process(), *self._of_kafka()], of_workspaces)

    async def _of_the_database(self) -> list[Figure]:
        engine, database = self._engine, self._engine.database
        # The cursors are read before the head, so that no lag is negative.
        viewed = await engine.projector.stored_position()
        relayed = await engine.cluster.relay.stored_position() if engine.cluster else None
        head, owed = await database.head(), await due_jobs.counts(database)
        [[set_aside]] = await database.query(sql.select(sql.func.count()).select_from(parked))
        due = {kind: owed.get(kind, 0) for kind in (*ROLE_OF_JOB, due_jobs.EXTERNAL)}
        figures = [
            Figure("log_position", "The position of the newest event", head),
            Figure("view_lag_events", "Events that the views do not show yet", head - viewed),
            Figure("jobs_due", "Missions with a job of this kind that nobody has claimed", due, "kind"),
            Figure("parked", "Missions that are set aside because handling them keeps failing", set_aside),
        ]
        if relayed is not None:
            figures.append(Figure("relay_lag_events", "Events that Kafka has not acknowledged yet", head - relayed))
        return figures

    def _of_this_process(self) -> Iterator[Figure]:
        engine, pools = self._engine, self._engine.dispatcher.pools
        yield Figure("commits_total", "Commits to the log", self._commits)
        yield Figure("events_total", "Events written", self._events)
        yield Figure("tokens_total", "Tokens charged", self._tokens, "kind")
        yield Figure("expired_leases_total", "Leases that were found to have run out", engine.timers.expired_leases)
        yield Figure("swept_total", "Overdue missions that the sweep took up", engine.sweeper.recovered)
        yield Figure("slots", "Jobs that can run at once", {pool.role: pool.slots for pool in pools}, "role")
        yield Figure("slots_busy", "Jobs that are running", {pool.role: pool.busy for pool in pools}, "role")

    def _of_kafka(self) -> Iterator[Figure]:
        if not (cluster := self._engine.cluster):
            return
        yield Figure("relay_leader", "Whether this process is the relay's leader", cluster.relay.leadership.is_leader)
        if member := cluster.member:
            yield Figure("consumer_lag_records", "Records in its partitions that it has not acted on", member.lag)
            yield Figure("consumer_partitions", "Partitions that it has been given", member.partitions)
            yield Figure("consumer_assignments_total", "Rebalances that it has been through", member.assignments)
            yield Figure("consumer_ignored_total", "Records that were not missionlog's events", member.ignored)


def _exposition(figures: list[Figure], more: Iterable[Any]) -> bytes:
    # Here, so that only a process that is scraped loads the library.
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    families = []
    for name, meaning, value, label in figures:
        family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = family_type(f"missionlog_{name}", meaning, labels=[label] if label else [])
        for key, number in value.items() if isinstance(value, Mapping) else [("", value)]:
            family.add_metric([key] if label else [], number)
        families.append(family)
    collector: Any = SimpleNamespace(collect=lambda: [*families, *more])
    return generate_latest(collector)
