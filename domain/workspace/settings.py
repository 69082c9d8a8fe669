"""What a workspace may use and do, and who may change that."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field, StrictBool

from missionlog.domain.shared.fields import Value

Quantity = Annotated[int, Field(ge=1, lt=2**53, strict=True)]
DailyCredits = Annotated[Decimal, Field(gt=0, le=10**12, decimal_places=6)]


class WorkspaceLimits(Value):
    """In a workspace's settings, a null limit is the host's default. Where that is null too, there is no limit."""

    slots: Quantity | None = None
    active_missions: Quantity | None = None
    requests_per_second: Quantity | None = None
    stored_bytes: Quantity | None = None
    credits_per_day: DailyCredits | None = None

    @property
    def are_counted(self) -> bool:
        """Whether one of them needs the workspace's load."""
        return bool(self.slots or self.active_missions or self.credits_per_day)

    def or_else(self, defaults: "WorkspaceLimits") -> "WorkspaceLimits":
        if self is NO_LIMITS:  # as for most, and this is asked for every command
            return defaults
        own = {name: limit for name, limit in vars(self).items() if limit is not None}
        return defaults.model_copy(update=own) if own else defaults


NO_LIMITS = WorkspaceLimits()


class WorkspaceSettings(Value):
    limits: WorkspaceLimits = NO_LIMITS
    retention_days: Annotated[int, Field(ge=1, le=36_500, strict=True)] | None = None  # null keeps missions for good
    allow_run: StrictBool = False  # its missions may have `run` checks and tasks

    def changed_by(self, given: "WorkspaceSettings") -> "WorkspaceSettings":
        """What was not given stays, so that setting one limit never lifts another."""
        limits = self.limits.model_copy(update=given.limits.model_dump(exclude_unset=True))
        return self.model_copy(update=given.model_dump(exclude_unset=True) | {"limits": limits})


def loosened(old: WorkspaceSettings, new: WorkspaceSettings, defaults: WorkspaceLimits) -> str | None:
    """The first setting that allows more than it did."""
    if new.allow_run and not old.allow_run:
        return "allow_run"
    if _is_higher(new.retention_days, old.retention_days):
        return "retention_days"
    for name, effective in vars(old.limits.or_else(defaults)).items():
        limit = getattr(new.limits, name)
        if limit != getattr(old.limits, name) and _is_higher(limit, effective):
            return name
    return None


def _is_higher(new: int | Decimal | None, old: int | Decimal | None) -> bool:
    """Clearing a limit counts, as it would then rise with the host's default."""
    return old is not None and (new is None or new > old)
