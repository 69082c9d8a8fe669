"""What people have told a mission, and what it has asked of them."""

from datetime import datetime
from typing import Any, Literal

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission import events as e
from missionlog.domain.mission.state.graph import Directive
from missionlog.domain.shared.choices import ApprovalStatus as ApprovalStatus

Editable = Literal["budget", "max_iterations", "plan"]


class Approval(Struct, frozen=True):
    request: e.ApprovalRequested
    requested_at: datetime
    version: int  # of the event that last changed it
    status: ApprovalStatus = "pending"
    decision: e.ApprovalDecided | None = None
    decided_at: datetime | None = None


class People(Struct, frozen=True, kw_only=True, gc=False):
    steering: tuple[Directive, ...] = ()
    steering_bytes: int = 0
    most_directive_bytes: int = 0  # of any one task
    signals: Map[str, Any] = Map()
    allowed_hosts: tuple[str, ...] = ()  # since the start
    refused_hosts: tuple[str, ...] = ()
    edited: Map[Editable, int] = Map()  # the version that last changed each

    approvals: Map[str, Approval] = Map()
    open_approvals: Map[str, None] = Map()
    approvals_by_job: Map[str, tuple[str, ...]] = Map()  # oldest first

    def open_approvals_of(self, job: str) -> list[str]:
        return [approval for approval in self.approvals_by_job.get(job, ()) if approval in self.open_approvals]
