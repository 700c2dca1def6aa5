"""Building blocks for the schemas of documents."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
)
from pydantic_core import core_schema

from nextspeaker.authoring.documents.tree import typed
from nextspeaker.base.json_values import json_value

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT_WORDS = {"sec": "s", "second": "s", "min": "m", "minute": "m"}
_UNIT_WORDS |= {"hr": "h", "hour": "h", "day": "d", "week": "w"}
_AMOUNT = re.compile(r"\s*(\d{1,12}(?:\.\d{1,9})?)\s*([a-z]+)\s*")
_TEN_YEARS = 3650 * 86_400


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
