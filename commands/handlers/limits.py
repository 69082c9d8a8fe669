"""Holding a command to its workspace's limits on slots, active missions and credits a day."""

from decimal import Decimal

from missionlog.commands.runtime.batch import Tx
from missionlog.domain.billing import credits
from missionlog.domain.billing.ceiling import Allowance, PlannedCall
from missionlog.domain.mission.outcomes import LimitReached, ProviderRefused
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.access import PLATFORM
from missionlog.domain.workspace import load
from missionlog.domain.workspace.load import ZERO, Load, Share
from missionlog.domain.workspace.settings import WorkspaceLimits
from missionlog.domain.workspace.workspace import limits_of
from missionlog.store.log.streams import load_stream, workspace_of, workspace_stream


def read(tx: Tx, workspace: str) -> WorkspaceLimits:
    return limits_of(tx.stream(workspace_stream(workspace)).state, workspace, tx.default_limits)


def _load(tx: Tx, workspace: str) -> Load:
    return tx.stream(load_stream(workspace)).state or Load()


def count(tx: Tx, stream: str, spent: Decimal = ZERO, set_aside: Decimal | None = None) -> LimitReached | None:
    """Brings the load up to date with a mission or a conversation. Says so if `spent` has passed the day's credits.

    `set_aside` is for a conversation's call, as only a mission keeps that itself.
    """
    workspace = workspace_of(stream)
    limits = read(tx, workspace)
    if not limits.are_counted:
        return None
    before, state = _load(tx, workspace), tx.stream(stream).state
    if isinstance(state, Mission):
        share = load.share_of_mission(state, limits)
    elif state and state.leases:
        share = Share(0, len(state.leases), before.share_of(stream).set_aside if set_aside is None else set_aside)
    else:
        share = Share()
    cause = tx.cause  # what the command writes next does not follow from this
    tx.emit(load_stream(workspace), load.count(before, limits, stream, share, spent), PLATFORM)
    tx.cause = cause
    return load.overspent(_load(tx, workspace), limits, tx.now) if spent else None


def has_free_slot(tx: Tx, workspace: str) -> bool:
    limits = read(tx, workspace)
    return not limits.slots or load.has_free_slot(_load(tx, workspace), limits)


def must_admit_a_mission(tx: Tx, workspace: str) -> None:
    if (limits := read(tx, workspace)).are_counted:
        load.must_admit_a_mission(_load(tx, workspace), limits, tx.now)


def within_the_day(tx: Tx, workspace: str, call: PlannedCall, prices: credits.Prices, replacing: Decimal) -> Allowance:
    """The call, if the workspace's credits for the day cover it."""
    if (limit := read(tx, workspace).credits_per_day) is None:
        return call
    if call.model not in prices:
        return ProviderRefused(error=f"model {call.model!r} has no price, and the workspace has a limit on credits")
    return load.afford(_load(tx, workspace), limit, call, prices[call.model], replacing, tx.now)


def set_aside_for(tx: Tx, conversation: str) -> Decimal:
    workspace = workspace_of(conversation)
    return _load(tx, workspace).share_of(conversation).set_aside if read(tx, workspace).credits_per_day else ZERO
