"""Every event that a subscriber can receive, in the one module that its program imports them from."""

from missionlog.domain.billing.account import (
    CreditsCharged,
    CreditsGranted,
    CreditsHeld,
    CreditsReleased,
    CreditsReserved,
)
from missionlog.domain.conversation.conversation import (
    ClassificationRequested,
    ClassificationStarted,
    MessageClassified,
    MessagePosted,
    MessagesErased,
    MissionLinked,
)
from missionlog.domain.mission import events as mission_events
from missionlog.domain.mission.events import *  # noqa: F403
from missionlog.domain.shared.erasure import EventErased
from missionlog.domain.shared.event import EVENT_TYPES, Event
from missionlog.domain.workspace.audit import (
    ChannelRemoved,
    ChannelSaved,
    CheckpointTaken,
    DeliveriesRetried,
    FileDownloaded,
    MissionExported,
    WebhookAdded,
    WebhookRemoved,
)
from missionlog.domain.workspace.restore import StoreRestored
from missionlog.domain.workspace.schedules import (
    ScheduleAdded,
    ScheduleFired,
    SchedulePaused,
    ScheduleRemoved,
    ScheduleResumed,
    ScheduleSkipped,
)
from missionlog.domain.workspace.workspace import (
    AgentRemoved,
    AgentSaved,
    SecretRemoved,
    SecretSaved,
    SecretsReencrypted,
    TokenGranted,
    TokenRevoked,
    WorkspaceConfigured,
    WorkspaceDeleted,
    WorkspaceErased,
)

__all__ = [
    "EVENT_TYPES",
    "AgentRemoved",
    "AgentSaved",
    "ChannelRemoved",
    "ChannelSaved",
    "CheckpointTaken",
    "ClassificationRequested",
    "ClassificationStarted",
    "CreditsCharged",
    "CreditsGranted",
    "CreditsHeld",
    "CreditsReleased",
    "CreditsReserved",
    "DeliveriesRetried",
    "Event",
    "EventErased",
    "FileDownloaded",
    "MessageClassified",
    "MessagePosted",
    "MessagesErased",
    "MissionExported",
    "MissionLinked",
    "ScheduleAdded",
    "ScheduleFired",
    "SchedulePaused",
    "ScheduleRemoved",
    "ScheduleResumed",
    "ScheduleSkipped",
    "SecretRemoved",
    "SecretSaved",
    "SecretsReencrypted",
    "StoreRestored",
    "TokenGranted",
    "TokenRevoked",
    "WebhookAdded",
    "WebhookRemoved",
    "WorkspaceConfigured",
    "WorkspaceDeleted",
    "WorkspaceErased",
]
__all__ += mission_events.__all__
