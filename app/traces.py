"""One trace for each mission, whichever processes work on it.

The ids of the trace and of its root span are a hash of the mission's stream id. So every process knows them, and no
context has to travel in the log or on Kafka. Spans hold names and counts, never what a person or a model wrote.
"""

import os
from collections import defaultdict
from datetime import datetime
from hashlib import sha256
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from structlog.contextvars import bound_contextvars

from missionlog.agents.job import Executor
from missionlog.commands.runtime.batch import Batch
from missionlog.domain.mission.outcomes import Failed, Outcome
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log.streams import kind_of, subject_of, workspace_of

MAX_EVENT_NAMES = 50


class _RootIds(IdGenerator):
    """The SDK has no other way to start a span with ids that are already known."""

    stream = ""

    def generate_trace_id(self) -> int:
        return _root(self.stream).trace_id

    def generate_span_id(self) -> int:
        return _root(self.stream).span_id


class Traces:
    def __init__(self) -> None:
        """Starts exporting. The SDK reads the endpoint, the sampler and the rest from the OTEL_* variables."""
        service = os.environ.get("OTEL_SERVICE_NAME", "missionlog")
        resource = Resource.create({"service.name": service, "process.pid": os.getpid()})
        exporting, self._ids = BatchSpanProcessor(OTLPSpanExporter()), _RootIds()
        provider = TracerProvider(resource=resource)
        roots = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        for each in (provider, roots):
            each.add_span_processor(exporting)
        trace.set_tracer_provider(provider)  # FastAPI then traces its requests
        self._tracer, self._roots = provider.get_tracer("missionlog"), roots.get_tracer("missionlog")
        self._sampler = provider.sampler

    def around(self, executor: Executor) -> Executor:
        """A span for each attempt at a job."""

        async def traced(job: Any) -> Outcome:
            stream, name = job.stream, job.lease.kind
            attributes = {**_attributes(stream), "missionlog.job": job.id}
            with (
                self._tracer.start_as_current_span(
                    name, self._under(stream), attributes=attributes, record_exception=False
                ) as span,
                bound_contextvars(trace_id=trace.format_trace_id(_root(stream).trace_id)),
            ):
                outcome = await executor(job)
                span.set_attribute("missionlog.outcome", type(outcome).__name__)
                if isinstance(outcome, Failed):
                    span.set_status(trace.StatusCode.ERROR)
                return outcome

        return traced

    def note_commit(self, batch: Batch) -> None:
        """A span for each mission in the commit, and the root span of any that it settled."""
        events: dict[str, list[str]] = defaultdict(list)
        for stream, _, name, _ in batch.rows:
            if kind_of(stream) == "mission":
                events[stream].append(name)
        for stream, names in events.items():
            attributes = {**_attributes(stream), "missionlog.events": names[:MAX_EVENT_NAMES]}
            self._tracer.start_span(
                "commit", self._under(stream), attributes=attributes, start_time=_nanoseconds(batch.now)
            ).end()
            if "MissionSettled" in names:
                self._end(stream, batch.changed[stream].state)

    def _end(self, stream: str, mission: Mission) -> None:
        self._ids.stream = stream
        figures = {"missionlog.status": mission.status, "missionlog.tokens": mission.tokens_used}
        attributes = _attributes(stream) | figures
        self._roots.start_span(
            "mission", Context(), attributes=attributes, start_time=_nanoseconds(mission.created_at)
        ).end()

    def _under(self, stream: str) -> Context:
        """The sampler decides by the trace's id, as it will for the root, so a mission is traced whole or not."""
        root = _root(stream)
        decision = self._sampler.should_sample(Context(), root.trace_id, "mission").decision
        is_sampled = decision is Decision.RECORD_AND_SAMPLE
        flags = trace.TraceFlags(trace.TraceFlags.SAMPLED if is_sampled else trace.TraceFlags.DEFAULT)
        parent = trace.SpanContext(root.trace_id, root.span_id, is_remote=True, trace_flags=flags)
        return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


def _attributes(stream: str) -> dict[str, Any]:
    return {f"missionlog.{kind_of(stream)}": subject_of(stream), "missionlog.workspace": workspace_of(stream)}


def _root(stream: str) -> trace.SpanContext:
    digest = sha256(stream.encode()).digest()
    return trace.SpanContext(int.from_bytes(digest[:16]), int.from_bytes(digest[16:24]), is_remote=True)


def _nanoseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1e6) * 1000
