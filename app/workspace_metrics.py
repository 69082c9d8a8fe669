"""The figures of each workspace. They name customers, so /metrics gives them only to a token of the host's own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from missionlog.app.engine import Engine
from missionlog.consumers.jobs.pool import WAIT_BOUNDS_S

if TYPE_CHECKING:
    from prometheus_client.core import Metric

PREFIX = "missionlog_workspace_"


class WorkspaceMetrics:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tokens: Counter[str] = Counter()
        self._credits: defaultdict[str, float] = defaultdict(float)

    def charged(self, workspace: str, tokens: int, credits: str | None) -> None:
        self._tokens[workspace] += tokens
        self._credits[workspace] += float(credits or 0)

    def families(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        engine, pools = self._engine, self._engine.dispatcher.pools
        busy = {(name, pool.role): count for pool in pools for name, count in pool.held.items()}
        queued = {(name, pool.role): count for pool in pools for name, count in pool.queue.waiting().items()}
        figures: list[tuple[str, str, Any, list[str]]] = [
            ("credits_total", "Credits that usage has cost", self._credits, []),
            ("tokens_total", "Tokens charged", self._tokens, []),
            ("refusals_total", "Requests refused with 429 or 402", engine.missions.quotas.refusals, ["reason"]),
            ("jobs_stopped_total", "Jobs stopped to free a slot for another workspace", engine.fairness.stopped, []),
            ("slots_busy", "Jobs that are running", busy, ["role"]),
            ("queued", "Missions that wait for a slot", queued, ["role"]),
        ]
        for name, meaning, values, labels in figures:
            family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = family_type(PREFIX + name, meaning, labels=["workspace", *labels])
            for key, value in values.items():
                family.add_metric(key if labels else [key], value)
            yield family
        yield self._waits()

    def _waits(self) -> "Metric":
        from prometheus_client.core import HistogramMetricFamily

        meaning, bounds = "How long jobs have waited for a slot", [*map(str, WAIT_BOUNDS_S), "+Inf"]
        family = HistogramMetricFamily(PREFIX + "queue_wait_seconds", meaning, labels=["workspace", "role"])
        for pool in self._engine.dispatcher.pools:
            for workspace, waits in pool.waits.items():
                buckets = list(zip(bounds, accumulate(waits.counts), strict=True))
                family.add_metric([workspace, pool.role], buckets, waits.total_s)
        return family
