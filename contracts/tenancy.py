"""A workspace's settings, as the API shows them."""

from missionlog.contracts.models.base import Answer
from missionlog.domain.workspace.settings import WorkspaceLimits


class WorkspaceView(Answer):
    name: str
    limits: WorkspaceLimits  # its own
    effective_limits: WorkspaceLimits  # with the host's defaults
    retention_days: int | None
    allow_run: bool
