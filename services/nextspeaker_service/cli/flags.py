"""The flags that several commands share."""

import json
from contextlib import suppress
from datetime import datetime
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
Labels = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Only conversations with this label. Repeatable."),
]
Limit = Annotated[int, Option(min=0, metavar="N", help="At most so many; 0 for all.")]
TopK = Annotated[int, Option(min=1, max=100, metavar="N", help="At most so many.")]
Query = Annotated[list[str], Argument(metavar="QUERY...", help="A question, or some words.")]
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


def labels_from(assignments: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        if not (name and value):
            message = f"write a label as NAME=VALUE, not {quoted(assignment)}"
            raise InvalidInputError(message, "BAD_FLAGS")
        if labels.setdefault(name, value) != value:
            message = f"--label gives {quoted(name)} two values, and a conversation has only one"
            raise InvalidInputError(message, "BAD_FLAGS")
    return labels


def time_from(flag: str, text: str) -> datetime | None:
    """A time with no zone is local, as those that `list` prints are."""
    try:
        return datetime.fromisoformat(text).astimezone() if text else None
    except (ValueError, OverflowError, OSError):
        message = f"{flag} takes a time such as 2026-03-01 or 2026-03-01T14:30Z, not {quoted(text)}"
        raise InvalidInputError(message, "BAD_FLAGS") from None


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
