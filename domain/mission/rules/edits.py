"""A person decides on what they have seen. If that has changed since, the decision is refused."""

from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.people import Editable
from missionlog.domain.shared.errors import Conflict

_WORDS: dict[Editable, str] = {"budget": "budget", "max_iterations": "limit of iterations", "plan": "plan"}


def must_be_as_seen(mission: Mission, what: Editable, based_on: int | None) -> None:
    """`based_on` is the version of the mission that the person saw, if they gave it."""
    changed_at = mission.people.edited.get(what, 0)
    if based_on is not None and changed_at > based_on:
        raise Conflict(
            f"the {_WORDS[what]} was changed at version {changed_at}, after you read it at version {based_on}; "
            "nothing was done, so look at it again"
        )


def must_mean_task(mission: Mission, key: str, number: int | None) -> None:
    """A key names its newest task, which may not be the one that the person saw."""
    newest = mission.graph.named(key).number
    if number not in (None, newest):
        raise Conflict(f"the key {key!r} now names task number {newest}, and not {number}; nothing was done")
