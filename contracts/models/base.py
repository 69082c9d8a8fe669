"""What the answers of several topics share."""

from decimal import Decimal
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, PlainSerializer

from missionlog.domain.billing.credits import written

T = TypeVar("T")
Credits = Annotated[Decimal, PlainSerializer(written, when_used="json")]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True)


class Page(Answer, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class Identified(Answer):
    id: str
