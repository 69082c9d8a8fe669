"""A moment in a mission's history, as people give it: a version or a time."""

from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.fields import Time

_TIME = TypeAdapter(Time)


def moment_of(at: str, last_version: int, field: str = "at") -> int | datetime:
    if at.isascii() and at.removeprefix("-").isdecimal():
        version = int(at[:30])
        must_have_version(version, last_version, field)
        return version
    try:
        return _TIME.validate_python(with_plus(at))
    except ValidationError:
        raise Invalid(f"{field}: give a version, or a time with its zone, such as 2030-01-31T12:00:00Z") from None


def must_have_version(version: int, last_version: int, field: str) -> None:
    if not 1 <= version <= last_version:
        raise Invalid(f"{field}: the mission's versions run from 1 to {last_version}")


def with_plus(time: str) -> str:
    """A query turns the + of a time's zone into a space."""
    return time.replace(" ", "+") if "T" in time else time
