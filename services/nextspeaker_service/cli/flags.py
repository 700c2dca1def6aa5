"""The flags that several commands share."""

import json
from contextlib import suppress
from enum import StrEnum, auto
from typing import Annotated, Any

from typer import Argument, Option

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import quoted


class LogLevel(StrEnum):
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


StoreFlag = Annotated[
    str,
    Option(
        metavar="PATH|URL",
        envvar="NEXTSPEAKER_STORE",
        help="A SQLite file, or a postgresql:// URL.",
    ),
]
ServerFlag = Annotated[str, Option(metavar="HOST:PORT", help="Ask this server instead of a store.")]
ConfigFlag = Annotated[
    str | None, Option(metavar="FILE", envvar="NEXTSPEAKER_CONFIG", help="The config file.")
]
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Logs = Annotated[LogLevel | None, Option(case_sensitive=False, help="What to log to stderr.")]
Variables = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")
]
Viewer = Annotated[str, Option(metavar="SPEAKER", help="Only what this speaker may hear.")]
Author = Annotated[str, Option(metavar="NAME", help="Who is typing.")]
Attach = Annotated[list[str] | None, Option(metavar="FILE", help="Attach a file. Repeatable.")]
RequestId = Annotated[str, Option(metavar="ID", help="Makes a repeat harmless.")]
ConversationId = Annotated[str, Argument(metavar="ID", help="The conversation.")]


def data_from(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the data is not JSON: {error}", "BAD_DATA") from None
    if not isinstance(data, dict):
        raise InvalidInputError('the data must be a JSON object: {"field": ...}', "BAD_DATA")
    return data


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
