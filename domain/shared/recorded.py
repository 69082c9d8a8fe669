"""Reading what has been recorded. Limits and other validators are for new input, and history is not held to them."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import SchemaValidator, core_schema

M = TypeVar("M", bound=BaseModel)

_LIMITS = {"ge", "gt", "le", "lt", "min_length", "max_length", "pattern", "max_digits", "decimal_places"}
_NOT_SCHEMAS = {"default", "expected", "metadata", "serialization", "config"}


def as_recorded(model: type[M], data: Any, *, ignore_unknown: bool = False) -> M:
    """It checks only that the fields are there and have their types, and raises `ValidationError` if not."""
    value: M = _reader(model).validate_python(data, extra="ignore" if ignore_unknown else None)
    return value


def answer_as_recorded(model: type[M], answer: bytes) -> M:
    """The same for a server's JSON, whose unknown fields are ignored."""
    value: M = _reader(model).validate_json(answer, extra="ignore")
    return value


@cache
def _reader(model: type[BaseModel]) -> SchemaValidator:
    model.model_rebuild()  # if this is its first use
    return SchemaValidator(_types_only(model.__pydantic_core_schema__))


def _types_only(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(map(_types_only, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    if not isinstance(kind, str):  # it holds schemas by name, as a model's fields do
        return {name: _types_only(part) for name, part in schema.items()}
    reference = {"ref": schema["ref"]} if "ref" in schema else {}
    if kind in ("function-before", "function-after"):
        return _types_only(schema["schema"]) | reference
    if kind == "model":  # for this kind, pydantic would use the class's own validator again
        fields = _types_only(schema["schema"]) | {"extra_behavior": schema["cls"].model_config.get("extra", "ignore")}
        return core_schema.no_info_after_validator_function(_maker(schema["cls"]), fields, **reference)
    return {
        key: part if key in _NOT_SCHEMAS else _types_only(part) for key, part in schema.items() if key not in _LIMITS
    }


def _maker(model: type[BaseModel]) -> Callable[[Any], BaseModel]:
    def make(validated: Any) -> BaseModel:
        fields, _, given = validated
        value = model.__new__(model)
        value.__setstate__(
            {
                "__dict__": fields,
                "__pydantic_fields_set__": given,
                "__pydantic_extra__": None,
                "__pydantic_private__": None,
            }
        )
        return value

    return make
