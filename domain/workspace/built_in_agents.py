"""The agents that every workspace has without saving them: one for each built-in guest."""

from functools import cache

from missionlog.domain.mission.known_guests import KNOWN_GUESTS
from missionlog.domain.mission.spec import Profile


@cache
def built_in_agents() -> dict[str, Profile]:
    return {name: _profile_of(name) for name in KNOWN_GUESTS}


def _profile_of(name: str) -> Profile:
    """One that signs in by itself also plans and judges, as its user may have no other model."""
    others = ("planner", "evaluator") if "sign_in" in KNOWN_GUESTS[name] else ()
    return Profile.model_validate({"name": name, "acp": name, "roles": {role: {"acp": name} for role in others}})
