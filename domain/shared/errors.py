"""The ways in which a command is refused."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from missionlog.domain.shared.fields import NAME, PRINTABLE, SECRET_NAME, TASK_KEY, VARIABLE

if TYPE_CHECKING:
    from missionlog.domain.shared.event import Event

# In place of Pydantic's words, by the type of its error or the pattern that was not matched.
_PLAINER = {
    "extra_forbidden": "unknown field",
    **dict.fromkeys(["tuple_type", "list_type"], "must be a list, as in [a, b]"),
    **dict.fromkeys(["model_type", "model_attributes_type", "dict_type"], "must hold fields, as in {name: value}"),
    NAME: "a name is limited to 100 of A-Z a-z 0-9 _ . : @ + -, and starts with a letter, a digit or _",
    PRINTABLE: "must be one line, with no control characters",
    SECRET_NAME: "a secret's name is limited to 200 of A-Z a-z 0-9 _, and starts with no digit",
    TASK_KEY: "a key has no / and no control characters",
    VARIABLE: "give only a variable's name, such as HOME; its value comes from the environment",
}


class Refusal(Exception):
    """A command that the rules do not allow. Its text says why, and what would work.

    It changes nothing, except that `recorded` is still written: a late worker's tokens were spent,
    and a bad plan earns a nudge, although neither answer is accepted.
    """

    status: ClassVar[int]

    def __init__(self, reason: str, recorded: Sequence["Event"] = (), **figures: str) -> None:
        super().__init__(reason)
        self.recorded = recorded
        self.figures = figures


class Unauthenticated(Refusal):
    status = 401


class Unaffordable(Refusal):
    status = 402


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class LeaseLost(Conflict):
    """The job now belongs to somebody else, or to nobody."""


class Erased(Refusal):
    status = 410


class Invalid(Refusal):
    status = 422


class OverLimit(Refusal):
    """The workspace is at one of its limits. The same request may work later."""

    status = 429

    def __init__(self, reason: str, limit: str = "", retry_after_s: int = 1) -> None:
        super().__init__(reason, limit=limit)
        self.limit, self.retry_after_s = limit, retry_after_s


def explain(errors: Iterable[Mapping[str, Any]], most: int = 5) -> str:
    """Pydantic's errors as one line that names each field."""
    causes = []
    for error in errors:
        if error["type"] == "default_factory_not_called":
            continue  # an echo of an error in an earlier field
        place = ".".join(str(part) for part in error["loc"])
        kind = error.get("ctx", {}).get("pattern", error["type"])
        cause = _PLAINER.get(kind) or error["msg"].removeprefix("Value error, ")
        causes.append(f"{place}: {cause}" if place else cause)
    more = f"; and {len(causes) - most} more" if len(causes) > most else ""
    return "; ".join(causes[:most]) + more
