"""The body and the answer of the route that erases a mission."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from missionlog.contracts.models.base import Answer, Credits
from missionlog.domain.mission.events import Ending
from missionlog.domain.shared.fields import Unicode, Value

Copies = Literal["refuse", "erase", "keep"]


class Erase(Value):
    reason: Annotated[Unicode, Field(max_length=2000, description="It stays for good, so quote nothing in it")] = ""
    copies: Annotated[Copies, Field(description="What to do if other missions hold copies of its text")] = "refuse"


class ErasedMission(Answer):
    """All that is left of it."""

    id: str
    erased_by: str
    erased_at: datetime
    reason: str
    status: Ending
    tokens_used: int
    credits: Credits | None
    copies_erased: list[str]  # by this request
