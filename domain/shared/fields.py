"""The base of every value, and the limits on what may enter the log."""

import math
import re
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
)

T = TypeVar("T")

MAX_BODY_BYTES = 16 * 2**20
MAX_TEXT_BYTES = 256 * 1024
MAX_CRITERIA = 200
MAX_PLAN_TASKS = 10_000
MAX_MISSION_TASKS = 100_000
MAX_JSON_DEPTH = 64
MAX_ITERATIONS = 1_000
MAX_SECONDS = 366 * 24 * 3600
MAX_TOKENS = 10**15
MAX_REPORTED_TOKENS = 10**10  # in one report, so that no sum of reports outgrows 64 bits
MAX_OBJECT_KEYS = 10_000
MAX_JSON_VALUES = 400_000
MAX_SEARCH_CHARS = 1_000

# Names become parts of stream ids, paths and topics.
NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.:@+-]{0,99}$"
PRINTABLE = r"^[^\x00-\x1f]*$"
TASK_KEY = r"^[^\x00-\x1f/]*$"
VARIABLE = r"^[A-Za-z_][A-Za-z0-9_]*$"
SECRET_NAME = r"^[A-Za-z_][A-Za-z0-9_]{0,199}$"


class Value(BaseModel):
    # A validator is built at its first use, as a command needs few of them.
    model_config = ConfigDict(
        defer_build=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        json_schema_serialization_defaults_required=True,
    )


def encodable(text: str) -> str:
    text.encode()  # JSON can carry half of a surrogate pair, and UTF-8 cannot
    return text


def within_text_limit(text: str) -> str:
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise ValueError("text is limited to 256 KiB")
    return text


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


def storable_json(value: Any, depth: int = 1) -> Any:
    """Refuse JSON that would not read back from the log as it was given."""
    if isinstance(value, dict | list):
        if depth > MAX_JSON_DEPTH:
            raise ValueError(f"JSON is limited to {MAX_JSON_DEPTH} levels of nesting")
        for child in value.values() if isinstance(value, dict) else value:
            storable_json(child, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("JSON numbers must be finite")
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError("JSON integers are limited to 64 bits; send a larger one as a string")
    return value


def not_a_number(moment: Any) -> Any:
    """Pydantic would take `60` or `2030` for a Unix time, which is long past."""
    if isinstance(moment, int | float) or (isinstance(moment, str) and re.fullmatch(r"[-+]?[0-9.]+", moment)):
        raise ValueError("give a time with its zone, such as 2030-01-31T12:00:00Z")
    return moment


def within_calendar(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 9000:
        raise ValueError("a time must lie between the years 1970 and 9000")
    return moment


def is_name(text: str) -> bool:
    return re.fullmatch(NAME, text) is not None


Unicode = Annotated[str, AfterValidator(encodable)]
Text = Annotated[str, AfterValidator(within_text_limit)]
Prose = Annotated[Text, AfterValidator(not_blank)]
# What is handed to the operating system: a command, a path or a glob.
Argument = Annotated[Prose, AfterValidator(without_nul)]
Name = Annotated[str, Field(pattern=NAME)]
Line = Annotated[str, Field(pattern=PRINTABLE, min_length=1, max_length=500)]
SearchText = Annotated[str, Field(pattern=PRINTABLE, max_length=MAX_SEARCH_CHARS)]
TaskKey = Annotated[str, Field(pattern=TASK_KEY, min_length=1, max_length=200)]
Variable = Annotated[str, Field(pattern=VARIABLE, max_length=200)]
Json = Annotated[Any, AfterValidator(storable_json)]
JsonObject = Annotated[dict[str, Any], AfterValidator(storable_json)]
Metric = Annotated[StrictBool | StrictInt | StrictFloat | str, AfterValidator(storable_json)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
Time = Annotated[AwareDatetime, BeforeValidator(not_a_number)]
Moment = Annotated[Time, AfterValidator(within_calendar)]
Tokens = Annotated[int, Field(ge=0, le=MAX_REPORTED_TOKENS)]
# Only the first bad item is explained. An error for each of a million would take gigabytes.
Items = Annotated[tuple[T, ...], FailFast()]
Iterations = Annotated[int, Field(ge=1, le=MAX_ITERATIONS)]
