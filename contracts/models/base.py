"""What the answers of several topics share."""

from decimal import Decimal
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from missionlog.domain.billing.price import written

T = TypeVar("T")
Credits = Annotated[Decimal, PlainSerializer(written, when_used="json")]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Page(Answer, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class Identified(Answer):
    id: str


class Problem(Answer):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str = Field(description="The cause, and what would work")
    estimate: str | None = Field(None, description="With 402: the credits that the work may cost")
    balance: str | None = Field(None, description="With 402: the credits that are left")
    limit: str | None = Field(None, description="With 429: the name of the limit")
