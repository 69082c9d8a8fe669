"""What a job can come back with. Every job, in this process or over HTTP, ends in one `Outcome`."""

import base64
from datetime import datetime
from decimal import Decimal
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from missionlog.domain.mission.checks.base import RunFindings
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.rubric import Rubric
from missionlog.domain.mission.spec import Tasks
from missionlog.domain.shared.fields import (
    MAX_CRITERIA,
    Items,
    Json,
    Line,
    Metric,
    Moment,
    Name,
    Text,
    Tokens,
    Unicode,
    Value,
)

Ruling = Literal["satisfied", "needs_revision", "blocked", "failed"]
Encoding = Literal["utf-8", "base64"]
Size = Literal["simple", "medium", "complex"]


class Usage(Value):
    """Tokens used since the last report."""

    model: Line | None = None
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    cache_read_tokens: Tokens = 0
    cache_write_tokens: Tokens = 0
    cache_write_1h_tokens: Tokens = Field(
        default=0, description="The part of `cache_write_tokens` that is kept for an hour", exclude_if=not_
    )
    web_searches: Tokens = Field(default=0, exclude_if=not_)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.cache_write_1h_tokens > self.cache_write_tokens:
            raise ValueError("cache_write_1h_tokens is a part of cache_write_tokens, so it cannot be more")
        return self

    def plus(self, more: "Usage") -> "Usage":
        counts = {name: count + getattr(more, name) for name, count in self if name != "model"}
        return Usage(model=more.model or self.model, **counts)

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.output_tokens


class Artifact(Value):
    """In the log, `content` has moved to the blob that `sha256` names, so that it can be purged."""

    type: Line = "text"
    name: Line
    content: Unicode | None = None
    encoding: Annotated[Encoding, Field(description="base64, for bytes that are not UTF-8 text")] = "utf-8"
    sha256: str | None = None
    size: Annotated[int, Field(ge=0, lt=2**63)] | None = None

    @model_validator(mode="after")
    def _can_be_decoded(self) -> Self:
        if self.encoding == "base64":
            self.as_bytes()
        return self

    def as_bytes(self) -> bytes:
        if self.encoding == "utf-8":
            return (self.content or "").encode()
        try:
            return base64.b64decode("".join((self.content or "").split()), validate=True)
        except ValueError:
            raise ValueError("`content` is not base64") from None

    def written(self, stored: bytes) -> str:
        """The `content` that stands for these bytes."""
        return stored.decode() if self.encoding == "utf-8" else base64.b64encode(stored).decode()


class Result(Value):
    summary: str = ""
    metrics: dict[Line, Metric] = Field(default_factory=dict)
    artifacts: Items[Artifact] = ()
    citations: Items[Json] = ()


class Measurement(Value):
    """What the platform measured at one commit of a research mission's repository."""

    commit: str
    parent: str | None = None
    score: float | None = None
    holdout: float | None = None
    error: str | None = None


class Done(Value):
    """A task's result, with what the platform found out about it."""

    result: Result
    quality: Annotated[float, Field(ge=0, le=1)] | None = None
    shortfall: str = ""
    measurement: Measurement | None = None
    fetched: tuple[str, ...] = ()  # the pages among its citations that it was seen to fetch


class Plan(Value):
    tasks: Tasks = ()
    complete: bool = False
    reply: Text = ""


class Grade(Value):
    id: Text
    met: bool
    evidence: Items[Text] = ()


class Judgement(Value):
    """An evaluator's answer, before the platform has held it against the evidence."""

    verdict: Ruling
    explanation: Text = ""
    guidance: Text | None = None
    criteria: Annotated[Items[Grade], Field(max_length=5 * MAX_CRITERIA)] = ()
    proposed_rubric: Rubric = ()
    proposal_evidence: Text | None = None


class Pointer(Value):
    """Where a grade's evidence can be seen."""

    kind: Literal["file", "test", "command"]
    name: str  # a path, a test's name, or a command that the evaluator ran
    lines: tuple[int, int] | None = None  # the first and the last, in a file
    confirmed: bool = False  # the platform found that it exists

    def describe(self) -> str:
        lines = f":{self.lines[0]}-{self.lines[1]}" if self.lines else ""
        return f"{self.kind} {self.name}{lines}" + ("" if self.confirmed else " (not found)")


class InformedJudgement(Judgement):
    """That of the platform's own evaluator, which could look at the files."""

    pointers: dict[str, tuple[Pointer, ...]] = Field(default_factory=dict)  # by the criterion's id
    not_read: tuple[str, ...] = ()  # what it was meant to read, and did not or could not


class CheckResult(Value):
    id: str
    met: bool
    output: str = ""  # agents are shown this
    tests: RunFindings | None = None


class CheckBaseline(Value):
    """How a `run` check came out on the files as they were before any work."""

    check: RunCheck  # without `may_change`
    outcome: Literal["passes", "fails", "cannot_run"]
    skipped: int = 0  # tests
    text: str  # for people and agents
    sha256: str  # of the blob that holds each test's result, which is stored first


class Baselines(Value):
    checks: tuple[CheckBaseline, ...]
    setup_error: str | None = None


class Checked(Value):
    results: Items[CheckResult]
    baselines: tuple[CheckBaseline, ...] = ()  # those that had not been made before
    files_at: int | None = None  # the version of the mission whose files were checked


class Summary(Value):
    text: str


class Classified(Value):
    size: Size


class Unreadable(Value):
    """An answer came, but it is not a plan or a verdict."""

    error: str


class Failed(Value):
    error: str
    retry: bool = True


class Wait(Value):
    """Give the job up until the time has come and the signal is set, at no cost."""

    reason: str
    until: Moment | None = None
    signal: Name | None = None
    waited_s: float = 0  # how much of the lease was spent waiting for the provider, which uses none of its time limit


class ToolCall(Value):
    id: str
    tool: Line
    payload: Json = None


class NeedsApproval(Value):
    """Give the job up until a person has decided one of these calls."""

    calls: Annotated[Items[ToolCall], Field(min_length=1)]


class ProviderRefused(Value):
    """The provider's error will not pass by itself, so the mission pauses."""

    error: str


class OutOfCredits(Value):
    """Not even the shortest model call can be paid for, so the mission pauses."""

    needed: Decimal
    left: Decimal


class LimitReached(Value):
    """The workspace is at one of its limits, so the mission pauses: until that time, if one is given."""

    detail: str
    until: datetime | None = None


class Released(Value):
    """Hand the job back untouched: it uses no attempt, and goes on from its checkpoint."""

    reason: str
    tokens_short: int = 0  # the model call that did not fit in a strict budget
    credits_short: Decimal = Decimal(0)  # or in a budget of money


Outcome = (
    Done
    | Plan
    | Judgement
    | Checked
    | Baselines
    | Measurement
    | Summary
    | Classified
    | Unreadable
    | Failed
    | Wait
    | NeedsApproval
    | ProviderRefused
    | OutOfCredits
    | LimitReached
    | Released
)


class Cycle(Value):
    """One turn of a worker, as the stall detector sees it."""

    progress: Annotated[float, Field(ge=0, le=100)] | None = None
    calls: str | None = None  # a short description of the tool calls, equal when they are
    results: str | None = None  # a digest of what they returned
    durations: tuple[float, ...] = ()  # the longest in what they returned, which the digest leaves out
