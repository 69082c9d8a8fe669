"""Saying what is wrong with input that Pydantic refused."""

from collections.abc import Iterable, Mapping
from typing import Any

from missionlog.domain.shared.fields import NAME, PRINTABLE, SECRET_NAME, TASK_KEY, VARIABLE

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
