"""Approvals, the inbox and chat."""

from datetime import datetime
from typing import Any, Literal

from missionlog.contracts.models.base import Answer
from missionlog.domain.shared.choices import ApprovalStatus, NoticeKind


class ApprovalView(Answer):
    id: str
    mission_id: str
    mission_title: str
    task: str | None
    tool: str
    payload: Any
    payload_hash: str
    status: ApprovalStatus
    requested_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    reason: str | None


class Notification(Answer):
    id: str
    mission_id: str
    mission_title: str
    time: datetime
    kind: NoticeKind
    priority: Literal["normal", "high"]
    text: str


class Message(Answer):
    version: int
    time: datetime
    author: Literal["user", "platform"]
    actor: str
    text: str
    mission_id: str | None
    agent: str | None = None  # the one that a person addressed


class ConversationView(Answer):
    name: str
    title: str  # the start of its first message
    agent: str | None  # the one that was addressed last
    mission_id: str | None  # its latest run
    updated_at: datetime


class ChatReply(Answer):
    reply: str
    mission_id: str | None
