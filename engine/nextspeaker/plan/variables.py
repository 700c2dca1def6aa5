"""A graph's variables: their types, and `{{name}}` in its texts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from nextspeaker.base.json_values import json_value, value_as_text
from nextspeaker.base.suggestions import listed, suggest
from nextspeaker.base.text import quoted
from nextspeaker.errors import InvalidInputError, RefusedError

HISTORY = "history"  # not a variable: in instructions, it stands for the speaker's memory
NAME = re.compile(r"[^\W\d]\w*")
_PLACEHOLDER = re.compile(r"\{\{ {0,8}(\w[\w.-]{0,99}) {0,8}\}\}")
# {{literal.x}} is the text {{x}}. No variable's name has a dot, so this can mean nothing else.
_LITERAL = "literal."
_TYPE_NAMES = {
    str: "text",
    int: "a number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
}


def placeholders(template: str) -> list[str]:
    return [name for name in _PLACEHOLDER.findall(template) if not name.startswith(_LITERAL)]


def escaped(name: str) -> str:
    return "{{" + _LITERAL + name + "}}"


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Fill in one pass, so that a value which looks like a placeholder stays as it is."""
    if "{{" not in template:
        return template
    folded = {name.casefold(): value for name, value in values.items()}

    def filled(found: re.Match[str]) -> str:
        if found[1].startswith(_LITERAL):
            return found[0].replace(_LITERAL, "", 1)
        return value_as_text(folded[found[1].casefold()])

    return _PLACEHOLDER.sub(filled, template)


def checked_values(defaults: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under their declared names, each with the type of its default."""
    declared = {name.casefold(): name for name in defaults}
    checked = {}
    for spelling, value in values.items():
        if (name := declared.get(str(spelling).casefold())) is None:
            message = f"unknown variable {quoted(spelling)}; {suggest(str(spelling), defaults)}"
            raise InvalidInputError(message, "UNKNOWN_VARIABLE")
        try:
            checked[name] = _like(defaults[name], json_value(value))
        except (ValueError, RecursionError) as error:
            message = f"variable {quoted(name)} cannot take that value: {error}"
            raise InvalidInputError(message, "BAD_VARIABLE", variable=name) from None
    return checked


def checked_updates(
    defaults: Mapping[str, Any], speaker: str, sets: Sequence[str], values: Mapping[str, Any]
) -> dict[str, Any]:
    """Like `checked_values`, for a speaker that may change only what it `sets`."""
    checked = checked_values(defaults, values)
    if name := next((name for name in checked if name not in sets), None):
        advice = f"it sets only {listed(sets)}" if sets else "it has no `sets`"
        message = f"{quoted(speaker)} may not set {quoted(name)}; {advice}"
        raise RefusedError(message, "VARIABLE_NOT_SETTABLE", variable=name)
    return checked


def same_type(one: Any, other: Any) -> bool:
    return _TYPE_NAMES.get(type(one)) == _TYPE_NAMES.get(type(other))


def _like(default: Any, value: Any) -> Any:
    wanted = _TYPE_NAMES[type(default)]
    if wanted == "a number" and isinstance(value, str) and value.strip()[-1:].isdecimal():
        value = json_value(float(value))
    if not same_type(value, default):
        raise ValueError(f"it is {wanted}, like its default")
    if isinstance(default, float):
        return float(value)
    # JSON and protobuf have one kind of number, so 3.0 is the 3 that the caller wrote.
    return int(value) if isinstance(value, float) and value.is_integer() else value
