"""Building blocks for the schemas of documents."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic_core import core_schema

from nextspeaker.documents.tree import typed

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT_WORDS = {"sec": "s", "second": "s", "min": "m", "minute": "m"}
_UNIT_WORDS |= {"hr": "h", "hour": "h", "day": "d", "week": "w"}
_AMOUNT = re.compile(r"\s*(\d{1,12}(?:\.\d{1,9})?)\s*([a-z]+)\s*")
_TEN_YEARS = 3650 * 86_400
_LARGEST_EXACT_INTEGER = 2**53


class Section(BaseModel):
    """A mapping with known keys. A key with no value counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}
        return {} if data is None else data


_Layer = TypeVar("_Layer", bound=Section)


def layered(base: _Layer, *layers: _Layer | None) -> _Layer:
    """Each layer's keys over those before it."""
    for layer in filter(None, layers):
        base = base.model_copy(update={key: value for key, value in layer if value is not None})
    return base


@dataclass(frozen=True)
class Lenient:
    """Takes other spellings of a value. `spellings` gives their JSON Schemas from the value's."""

    convert: Callable[[Any], Any]
    spellings: Callable[[dict[str, Any]], list[dict[str, Any]]]

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_before_validator_function(self.convert, handler(kind))

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        own = handler(schema)
        return {"anyOf": [own, *self.spellings(own)]}


def shorthand_for(key: str, text: dict[str, Any] | None = None) -> Lenient:
    """Lets bare text stand for a mapping with that one key."""
    return Lenient(
        lambda value: {key: value} if isinstance(value, str) else value,
        lambda _: [text or {"type": "string"}],
    )


def one_or_many(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def keyword(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub("[ -]", "_", unicodedata.normalize("NFKC", value).strip().lower())


def _seconds(value: Any) -> Any:
    if not isinstance(value := typed(value), str):
        return value.total_seconds() if hasattr(value, "total_seconds") else value
    text, total = value.lower(), 0.0
    if re.fullmatch(r"\s*[\d.]+\s*", text):
        return text
    for amount, unit in _AMOUNT.findall(text):
        unit = _UNIT_WORDS.get(unit.removesuffix("s"), unit)
        total += float(amount) * _SECONDS_IN.get(unit, math.nan)
    if math.isnan(total) or _AMOUNT.sub("", text):
        raise ValueError("write a duration such as 30s, 5m, 1h30m or 2d")
    return total


def json_value(value: Any) -> Any:
    """`value` as JSON, and so a protobuf Struct, holds it without loss."""
    match value:
        case dict() if all(isinstance(key, str) for key in value):
            return {json_value(key): json_value(item) for key, item in value.items()}
        case list() | tuple():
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


_Item = TypeVar("_Item")
OneOrMany = Annotated[
    tuple[_Item, ...], Lenient(one_or_many, lambda it: [it["items"], {"type": "null"}])
]
Keyword = Annotated[_Item, BeforeValidator(keyword)]
Count = Annotated[int, Field(gt=0, lt=2**31)]
Duration = Annotated[
    float, Field(gt=0, le=_TEN_YEARS), Lenient(_seconds, lambda _: [{"type": "string"}])
]
Json = Annotated[Any, BeforeValidator(lambda value: json_value(typed(value)))]
