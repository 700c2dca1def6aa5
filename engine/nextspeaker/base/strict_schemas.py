"""A JSON Schema in the form that OpenAI's strict mode takes.

There, every object is closed and has all of its fields required, so one that is optional becomes
nullable instead. Keywords that it lacks are left out, since every reply is checked here anyway.
"""

import re
from typing import Any

from nextspeaker.base.schemas import Schema, stated_types

_KEPT = frozenset(
    {
        *("type", "description", "enum", "const", "pattern", "multipleOf"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"),
    }
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_TO_A_WHOLE = re.compile(r"#(?:/(?:\$defs|definitions)/[^/]+)?")
_DEFINITIONS = ("$defs", "definitions")


class _NotStrictError(Exception):
    """The strict form would rule out values that the schema allows."""


def strict(schema: Schema) -> Schema | None:
    """None if it has no such form, as with an object that may hold any keys."""
    try:
        return None if schema.keys() & {"anyOf", "oneOf"} else _strict(schema)
    except _NotStrictError:
        return None


def _strict(schema: Any) -> Schema:
    if not isinstance(schema, dict) or schema.keys() & {
        "allOf",
        "prefixItems",
        "patternProperties",
    }:
        raise _NotStrictError
    if "$ref" in schema:
        if not _TO_A_WHOLE.fullmatch(schema["$ref"]):  # anything else may have moved
            raise _NotStrictError
        return {"$ref": schema["$ref"]}  # which may have nothing beside it
    result = {key: value for key, value in schema.items() if key in _KEPT}
    if schema.get("format") in _FORMATS:
        result["format"] = schema["format"]
    for key in schema.keys() & _DEFINITIONS:
        result[key] = {name: _strict(it) for name, it in schema[key].items()}
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        result["anyOf"] = [_strict(branch) for branch in branches]
    if "array" in stated_types(schema):
        result["items"] = _strict(schema.get("items"))
    if "object" in stated_types(schema):
        result |= _closed(schema)
    if not result.keys() & {"type", "anyOf"}:
        result["type"] = _type_of_choices(schema)
    return result


def _closed(schema: Schema) -> Schema:
    fields, required = schema.get("properties", {}), schema.get("required", ())
    is_open = schema.get("additionalProperties", not fields) is not False
    if is_open or not set(required) <= fields.keys():
        raise _NotStrictError
    properties = {
        name: _strict(it) if name in required else _nullable(_strict(it))
        for name, it in fields.items()
    }
    return {"properties": properties, "required": list(fields), "additionalProperties": False}


def _nullable(schema: Schema) -> Schema:
    null = {"type": "null"}
    if null in schema.get("anyOf", ()) or ("null" in stated_types(schema) and "enum" not in schema):
        return schema
    return {"anyOf": [schema, null]}


def _type_of_choices(schema: Schema) -> str:
    choices = schema.get("enum", [schema.get("const")])
    if not all(isinstance(choice, str) for choice in choices):
        raise _NotStrictError
    return "string"
