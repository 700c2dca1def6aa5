"""A turn's data, whoever gives it: held to the speaker's `output`, with what follows from it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.json_values import json_value, plain_data, value_as_text
from nextspeaker.base.text import byte_size, quoted
from nextspeaker.errors import InvalidInputError
from nextspeaker.plan.output import TEXT
from nextspeaker.plan.plan import Plan

_DEEPEST = 24  # a protobuf Struct that is much deeper cannot be read


class Typed(NamedTuple):
    text: str
    data: dict[str, Any]
    variables: dict[str, Any]  # the fields that the speaker `sets`, still to be checked as such


def typed(plan: Plan, name: str, data: Any, limits: InputLimits, text: str = "") -> Typed:
    """`text` is what was said beside the data. It also serves as a missing field `text`."""
    speaker = plan.speakers[name]
    if not isinstance(data := plain_data(data), Mapping):
        raise InvalidInputError("data must be a mapping of fields to values", "BAD_DATA")
    if (output := speaker.output) is None:
        if data:
            raise InvalidInputError(f"{quoted(name)} has no `output`, so no data", "BAD_DATA")
        return Typed(text, {}, {})
    value = {TEXT: text, **data} if text and TEXT in output.fields else dict(data)
    limits.check_data(value)
    try:
        if _is_deeper(value, _DEEPEST):
            raise ValueError(f"it is nested deeper than {_DEEPEST} levels")
        value = json_value(value)
        limits.check_size("the data", byte_size(value_as_text(value)), "message_bytes")
        if faults := output.faults_in(value):
            raise ValueError(faults)
    except ValueError as error:
        message = f"the data does not fit the output of {quoted(name)}: {error}"
        raise InvalidInputError(message, "BAD_DATA", speaker=name) from None
    sets = {variable.casefold() for variable in speaker.sets}
    variables = {key: it for key, it in value.items() if key.casefold() in sets and it is not None}
    return Typed(text or output.text_of(value), output.with_number_types(value), variables)


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper(item, levels - 1) for item in items)
