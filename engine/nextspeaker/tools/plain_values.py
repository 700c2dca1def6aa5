"""The values that a Python tool will get, as JSON that a guard can read and a person can check.

pydantic's own dump will not do: it masks secrets, leaves out and renames fields, and turns
infinity into null, while the function gets the real thing.
"""

import dataclasses
import math
from collections.abc import Mapping, Set
from enum import Enum
from typing import Any

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from nextspeaker.base.json_values import value_as_text
from nextspeaker.tools.tool import ToolError


def plain(value: Any) -> Any:
    match value:
        case pydantic.RootModel():
            return plain(value.root)
        case pydantic.BaseModel():
            fields = type(value).model_fields
            return {_key(name, fields.get(name)): plain(item) for name, item in value}
        case Enum():
            return plain(value.value)
        case Mapping():
            return {value_as_text(plain(key)): plain(item) for key, item in value.items()}
        case Set():
            return sorted(map(plain, value), key=value_as_text)
        case list() | tuple():
            return [plain(item) for item in value]
        case float() if not math.isfinite(value):
            raise ToolError("bad arguments: a number must be finite")
    if hasattr(value, "get_secret_value"):
        return plain(value.get_secret_value())
    if dataclasses.is_dataclass(value):
        return {it.name: plain(getattr(value, it.name)) for it in dataclasses.fields(value)}
    return pydantic_core.to_jsonable_python(value, fallback=str, bytes_mode="utf8")


def _key(name: str, field: FieldInfo | None) -> str:
    """The name under which a model gives the field."""
    alias = field.validation_alias if field else None
    choices = alias.choices if isinstance(alias, pydantic.AliasChoices) else [alias]
    return next((it for it in choices if isinstance(it, str)), name)
