"""The base of every event, and the list of known names."""

from typing import Any, ClassVar

from missionlog.domain.shared.fields import Value

EVENT_TYPES: dict[str, type["Event"]] = {}


class Event(Value):
    """Events are the stored format: a class's name and fields are fixed once it has been released.

    To change its fields, raise `schema_version` and teach `upcast` to read the older form.
    """

    schema_version: ClassVar[int] = 1

    def __init_subclass__(cls, abstract: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not abstract:
            EVENT_TYPES[cls.__name__] = cls

    @classmethod
    def upcast(cls, data: dict[str, Any], from_version: int) -> dict[str, Any]:
        """The data of an older schema version, in today's form."""
        return data
