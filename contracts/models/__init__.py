"""What the API answers with."""

from missionlog.contracts.models.base import Answer, Credits, Identified, Page
from missionlog.contracts.models.history import ArtifactView, CloudEvent, FeedItem, TranscriptEntry
from missionlog.contracts.models.jobs import ClaimedJob, ClaimedJobs, HeartbeatAnswer, JobEnded
from missionlog.contracts.models.missions import (
    AmendmentView,
    ForkView,
    MissionCard,
    MissionRow,
    MissionView,
    Proposal,
    ResearchView,
    ResultView,
    TaskResultView,
    TaskView,
)
from missionlog.contracts.models.people import ApprovalView, ChatReply, Message, Notification
from missionlog.contracts.models.workspace import Balance, DaySpend, Identity, Parked, Stats, TokenMade, TokenView

__all__ = [
    "AmendmentView",
    "Answer",
    "ApprovalView",
    "ArtifactView",
    "Balance",
    "ChatReply",
    "ClaimedJob",
    "ClaimedJobs",
    "CloudEvent",
    "Credits",
    "DaySpend",
    "FeedItem",
    "ForkView",
    "HeartbeatAnswer",
    "Identified",
    "Identity",
    "JobEnded",
    "Message",
    "MissionCard",
    "MissionRow",
    "MissionView",
    "Notification",
    "Page",
    "Parked",
    "Proposal",
    "ResearchView",
    "ResultView",
    "Stats",
    "TaskResultView",
    "TaskView",
    "TokenMade",
    "TokenView",
    "TranscriptEntry",
]
