"""Variables on the command line."""

import json
from contextlib import suppress
from typing import Any

from nextspeaker import InvalidInputError
from nextspeaker.base.text import quoted


def variables_from(assignments: list[str], current: dict[str, Any]) -> dict[str, Any]:
    """NAME=VALUE is text if the variable is, and JSON otherwise."""
    is_text = {name.casefold(): isinstance(value, str) for name, value in current.items()}
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InvalidInputError(
                f"set a variable as NAME=VALUE, not {quoted(assignment)}", "BAD_FLAGS"
            )
        values[name] = value
        if not is_text.get(name.casefold()):
            with suppress(ValueError):
                values[name] = json.loads(value)
    return values
