"""The jobs that are under way: who holds each, where, and what their model calls have set aside."""

from datetime import datetime
from decimal import Decimal

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission import events as e


class Lease(Struct, frozen=True, gc=False):
    job: str
    kind: e.JobKind
    hash: str
    holder: str
    lease_s: float
    started_at: datetime
    expires_at: datetime  # unless heartbeats, which are not events, have renewed it
    deadline: datetime  # no heartbeat moves this
    version: int  # of the claim event, which is the cause of whatever the job reports
    task: int | None = None
    interrupted: bool = False
    reserved: int = 0  # tokens, for the model call that is under way
    credits_reserved: Decimal = Decimal(0)  # for the same call
    cost: Decimal = Decimal(0)  # of what was reported under this lease


class Work(Struct, frozen=True, kw_only=True, gc=False):
    directory: e.Directory | None
    leases: Map[str, Lease] = Map()
    granted: Map[str, str] = Map()  # every lease hash ever given -> its job
    checkpoints: Map[str, str] = Map()
    retry_at: Map[str, datetime] = Map()  # job kind -> the end of a wait for the provider or the host
    failures: int = 0  # of jobs other than tasks, since any job last succeeded
    unconfined: frozenset[str] = frozenset()  # jobs that began before the first model task, and so outside the sandbox
    commands_over_at: datetime | None = None  # by then, the commands of a task that timed out have been killed

    tokens_reserved: int = 0
    tokens_short: int = 0  # the model call that did not fit in a strict budget
    credits_reserved: Decimal = Decimal(0)
    credits_short: Decimal = Decimal(0)  # the model call that did not fit in a budget of money
    credits_unanswered: Decimal = Decimal(0)  # set aside for calls whose jobs were lost: they may have been paid for
