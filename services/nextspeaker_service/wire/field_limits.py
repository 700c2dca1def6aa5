"""The limit on each field of a request. A new field has one without being listed here."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import InputLimits

# Far above what the engine takes of an id or a label, so that it is the engine that says why.
LONGEST_FIELD = 8192
_LEAST_ITEMS = 2000

# These may be longer. The engine holds each to one of its `input_limits`.
_CONTENTS = frozenset({"text", "task", "opening", "query", "yaml", "title", "data", "variables"})


def most_items(limits: InputLimits) -> int:
    """A list may name every speaker, and as many teams."""
    return max(_LEAST_ITEMS, 2 * limits.speakers)


def check_fields(request: Message, limits: InputLimits) -> None:
    for field, value in request.ListFields():
        if field.is_repeated and len(value) > (most := most_items(limits)):
            raise _too_large(field, f"{len(value):,} items, and may have {most:,}", "field_items")
        if field.name in _CONTENTS:
            continue
        for item in _items_of(field, value):
            if isinstance(item, Message):
                check_fields(item, limits)
            elif isinstance(item, str | bytes) and len(item) > LONGEST_FIELD:
                size = f"{len(item):,} characters, and may have {LONGEST_FIELD:,}"
                raise _too_large(field, size, "field_length")


def _items_of(field: FieldDescriptor, value: Any) -> list[object]:
    if not field.is_repeated:
        return [value]
    return [*value, *value.values()] if hasattr(value, "values") else list(value)


def _too_large(field: FieldDescriptor, size: str, limit: str) -> InvalidInputError:
    message = f"{field.name} is too large: it has {size}"
    return InvalidInputError(message, "TOO_LARGE", limit=limit, field=field.name)
