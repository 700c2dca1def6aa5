"""Values that JSON and protobuf can both hold."""

import math
from dataclasses import is_dataclass
from typing import Any

import msgspec
import pydantic_core

from nextspeaker.base.effort import spend

_LARGEST_EXACT_INTEGER = 2**53
_STEPS_A_VALUE = 3


def json_value(value: Any) -> Any:
    """`value` as JSON, and so a protobuf Struct, holds it without loss."""
    match value:
        case dict() if all(isinstance(key, str) for key in value):
            spend(len(value) * _STEPS_A_VALUE)
            return {json_value(key): json_value(item) for key, item in value.items()}
        case list() | tuple():
            spend(len(value) * _STEPS_A_VALUE)
            return [json_value(item) for item in value]
        case str():
            return value.encode(errors="replace").decode()
        case None | bool():
            return value
        case int() if abs(value) > _LARGEST_EXACT_INTEGER:
            raise ValueError("a whole number past 2^53 would lose digits, so write it as text")
        case int() | float() if math.isfinite(value):
            return value
    raise ValueError("use text, finite numbers, true, false, lists, and mappings with text keys")


def count_values(value: object, most: int) -> int:
    """The items of its lists and mappings, at any depth. It stops soon after `most`."""
    found = [value]
    for one in found:
        if isinstance(one, dict | list | tuple):
            if len(found) + len(one) > most + 1:
                return most + 1
            found += one.values() if isinstance(one, dict) else one
    return len(found) - 1


def value_as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def plain_data(value: Any) -> Any:
    """A pydantic model or a dataclass as its JSON fields. Anything else stays as it is."""
    if value is None:
        return {}
    is_model = hasattr(value, "model_dump") or is_dataclass(value)
    return pydantic_core.to_jsonable_python(value, by_alias=True) if is_model else value
