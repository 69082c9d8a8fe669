"""A workspace's settings and secrets, as the API shows them."""

from typing import Annotated

from pydantic import Field

from missionlog.contracts.models.base import Answer, Credits
from missionlog.domain.shared.fields import Value
from missionlog.domain.workspace.settings import WorkspaceLimits


class WorkspaceView(Answer):
    name: str
    limits: WorkspaceLimits  # its own
    effective_limits: WorkspaceLimits  # with the host's defaults
    retention_days: int | None
    allow_run: bool


class WorkspaceUsage(Answer):
    active_missions: int
    stored_bytes: int
    slots: int | None  # these two are counted only while they have a limit
    credits_today: Credits | None


class WorkspaceWithUsage(WorkspaceView):
    usage: WorkspaceUsage


class SecretBody(Value):
    value: Annotated[str, Field(min_length=1, max_length=16_384, repr=False)]


class SecretView(Answer):
    name: str


class SecretsRotated(Answer):
    values: int  # that were encrypted anew
    unreadable: int  # that no key fits, and that stay as they were
