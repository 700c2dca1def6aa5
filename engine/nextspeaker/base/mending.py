"""Mending what a model sent, where the tool's schema shows that it can mean only one thing.

Models put a list or an object inside a string, and write `null` for what they mean to leave out.
A value that the schema allows as it stands is never changed.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from nextspeaker.base.effort import spend
from nextspeaker.base.schemas import Schema, referred_to, stated_types

_JSON_TYPES = {type(None): "null", str: "string", list: "array", dict: "object"}
_STEPS_A_VALUE = 10


def mended(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    try:
        return _Mender(schema).object(arguments, _forms([schema], schema))
    except RecursionError:
        return arguments


class _Mender:
    """A value's *forms* are the schemas, free of references and unions, that it may match."""

    def __init__(self, root: Schema) -> None:
        self._root = root

    def object(self, given: dict[str, Any], forms: list[Schema]) -> dict[str, Any]:
        result = {}
        for key, value in given.items():
            owners = [form for form in forms if key in _part(form, "properties", dict)]
            schemas = [form["properties"][key] for form in owners]
            inner = _forms(schemas or [it.get("additionalProperties") for it in forms], self._root)
            is_optional = any(key not in _part(form, "required", list) for form in owners)
            if not (value is None and is_optional and not _allowing(None, inner)):
                result[key] = self._value(value, inner)
        return result

    def _value(self, value: Any, forms: list[Schema]) -> Any:
        spend(_STEPS_A_VALUE)
        if isinstance(value, str) and not _allowing(value, forms):
            spend(len(value))
            with suppress(ValueError):
                decoded = msgspec.json.decode(value)
                if isinstance(decoded, list | dict) and _allowing(decoded, forms):
                    value = decoded
        if not isinstance(value, list | dict) or not (forms := _allowing(value, forms)):
            return value
        if isinstance(value, dict):
            return self.object(value, forms)
        return [
            self._value(item, _forms((_item_schema(form, index) for form in forms), self._root))
            for index, item in enumerate(value)
        ]


def _forms(schemas: Iterable[object], root: Schema) -> list[Schema]:
    waiting, forms, seen = list(schemas), list[Schema](), dict[int, object]()
    while waiting:
        if id(schema := waiting.pop()) in seen or schema is False:
            continue
        seen[id(schema)] = schema
        if not isinstance(schema, dict):
            forms.append({})
            continue
        branches = [it for key in ("anyOf", "oneOf", "allOf") for it in _part(schema, key, list)]
        if "$ref" in schema:
            branches.append(referred_to(schema["$ref"], root))
        if stated_types(schema) or not branches:
            forms.append(schema)
        else:
            waiting += branches
    return forms


def _allowing(value: object, forms: list[Schema]) -> list[Schema]:
    """The forms that allow a value of this one's type."""

    def allows(form: Schema) -> bool:
        if value is None and form.get("nullable"):  # as OpenAPI writes it
            return True
        if types := stated_types(form):
            return _JSON_TYPES[type(value)] in types
        choices = [form["const"]] if "const" in form else _part(form, "enum", list)
        return not choices or any(type(choice) is type(value) for choice in choices)

    return [form for form in forms if allows(form)]


def _item_schema(array: Schema, index: int) -> object:
    places = _part(array, "prefixItems", list) or _part(array, "items", list)
    return places[index] if index < len(places) else array.get("items")


def _part(schema: Schema, keyword: str, kind: type) -> Any:
    """Empty if it is absent or malformed, since a server's schema may be either."""
    return schema[keyword] if isinstance(schema.get(keyword), kind) else kind()
