"""What a workspace that has been granted credits asks of new work."""

from missionlog.commands.runtime.batch import Tx
from missionlog.domain.billing import account, credits
from missionlog.domain.mission.rules import lifecycle
from missionlog.domain.mission.spec import MissionSpec, Profile
from missionlog.domain.shared.errors import Invalid
from missionlog.store.log.streams import account_stream


def is_metered(tx: Tx, workspace: str, spec: MissionSpec, profile: Profile, prices: credits.Prices) -> bool:
    """A mission that would be metered or has a budget of money, and needs a model with no price, is refused."""
    metered = tx.stream(account_stream(workspace)).version > 0
    if (metered or isinstance(spec.budget, str)) and lifecycle.needs_model(spec):
        must_be_priced(profile, prices)
    return metered


def must_afford_a_call(tx: Tx, workspace: str, profile: Profile, prices: credits.Prices) -> None:
    if ledger := tx.stream(account_stream(workspace)).state:
        must_be_priced(profile, prices)
        account.must_afford(credits.TERMS.least_credits, ledger.spendable)


def must_be_priced(profile: Profile, prices: credits.Prices) -> None:
    if fault := credits.unpriced(profile.models, prices):
        raise Invalid(fault)
