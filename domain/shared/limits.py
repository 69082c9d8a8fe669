"""The limits on a whole request or file."""

from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.fields import MAX_JSON_VALUES, MAX_OBJECT_KEYS


def refuse_huge(body: object) -> None:
    """Before validation, which would make an error of each unknown key, and an object of each value."""
    unseen, values = [body], 0
    while unseen:
        if isinstance(part := unseen.pop(), dict | list):
            values += len(part)
            if isinstance(part, dict) and len(part) > MAX_OBJECT_KEYS:
                raise Invalid(f"a JSON object is limited to {MAX_OBJECT_KEYS:,} keys")
            if values > MAX_JSON_VALUES:
                raise Invalid(f"input is limited to {MAX_JSON_VALUES:,} JSON values")
            unseen += part.values() if isinstance(part, dict) else part
