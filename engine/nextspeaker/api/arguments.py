"""Checking what callers pass to the Engine."""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from nextspeaker.authoring.graph import Graph
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.conversation.child_ids import SEPARATOR
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.visibility import OPERATOR, PUBLIC
from nextspeaker.errors import InvalidInputError, OutOfRangeError
from nextspeaker.plan.names import Roster
from nextspeaker.plan.plan import Plan
from nextspeaker.plan.variables import checked_values

_Cursor = TypeVar("_Cursor")

StoredText = Annotated[str, msgspec.Meta(pattern="^[^\\x00]*$")]  # PostgreSQL refuses a NUL

_MAX_ID_LENGTH = 128
_MOST_LABELS, _LONGEST_LABEL = 32, 256
_DEFAULT_TOP_K, _MAX_TOP_K = 10, 100
_ID_BYTES = 10
_FEED_CURSOR = re.compile("[0-9]{1,18}")
_DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE = 100, 1000


def identifier(
    what: str, value: str, *, optional: bool = False, longest: int = _MAX_ID_LENGTH
) -> str:
    if optional and not value:
        return ""
    if not (isinstance(value, str) and 0 < len(value) <= longest and value.isprintable()):
        message = f"{what} must be 1 to {longest} printable characters, not {quoted(value)}"
        raise InvalidInputError(message, "BAD_IDENTIFIER", field=what)
    return value


def conversation_id(value: str) -> str:
    """A child's id is its parent's and a turn's number, so it may pass the usual length."""
    root, separator, turns = str(value).partition(SEPARATOR)
    identifier("conversation_id", root if separator else value)
    identifier("conversation_id", turns, optional=True)
    return value


def new_conversation_id(chosen: str, request_key: str) -> str:
    if SEPARATOR in identifier("conversation_id", chosen, optional=True):
        raise InvalidInputError("conversation_id cannot hold a /", "BAD_IDENTIFIER")
    if chosen in (".", ".."):
        message = f"conversation_id cannot be {quoted(chosen)}, which a URL's path cannot hold"
        raise InvalidInputError(message, "BAD_IDENTIFIER")
    if chosen:
        return chosen
    if request_key:  # so that a repeat runs into the first attempt's conversation
        return hashlib.sha256(request_key.encode()).digest()[:_ID_BYTES].hex()
    return secrets.token_hex(_ID_BYTES)


def not_negative(what: str, value: int) -> int:
    if not isinstance(value, int) or value < 0:
        raise InvalidInputError(f"{what} must be 0 or more, not {quoted(value)}", "BAD_NUMBER")
    return value


def check_cursor(after_seq: int, last_seq: int) -> None:
    if not_negative("after_seq", after_seq) > last_seq:
        message = f"after_seq is {after_seq}, but the last event is {last_seq}"
        raise OutOfRangeError(message, "CURSOR_PAST_HEAD", last_seq=str(last_seq))


def feed_position(cursor: str) -> int | None:
    """None for no cursor."""
    if cursor in ("", None):
        return None
    if not (isinstance(cursor, str) and _FEED_CURSOR.fullmatch(cursor)):
        message = f"cursor must be the `cursor` of an item of the feed, not {quoted(cursor)}"
        raise InvalidInputError(message, "BAD_CURSOR")
    return int(cursor)


def graphs(given: Iterable[Graph]) -> list[Graph]:
    if isinstance(given, Iterable):
        items = list(given)
        if all(isinstance(it, Graph) for it in items):
            return items
    message = f'graphs must be a list such as [Graph.load("desk.yaml")], not {quoted(given)}'
    raise InvalidInputError(message, "BAD_REQUEST")


def variables(plan: Plan, values: Mapping[str, Any], limits: InputLimits) -> dict[str, Any]:
    checked = checked_values(plan.variables, values)
    limits.check_variables(plan.variables | checked)
    return checked


def viewer(plan: Plan, spelling: str) -> str:
    """A seat that only a child has is in no audience here, so it hears what is public."""
    if not spelling:
        return OPERATOR
    if not plan.roster.find(str(spelling)) and Roster(plan.family_seats).find(str(spelling)):
        return PUBLIC
    return plan.roster.require(spelling, "viewer")


def renames(given: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise InvalidInputError("renames maps each old name to its new one", "BAD_RENAMES")
    return {
        identifier("an old name", old): identifier("a new name", new)
        for old, new in (given or {}).items()
    }


def names(what: str, values: Sequence[str]) -> list[str]:
    return [
        identifier(what, name) for name in ([values] if isinstance(values, str) else values or ())
    ]


def mapping(variables: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(variables := variables or {}, Mapping):
        raise InvalidInputError("variables must be a mapping of names to values", "BAD_VARIABLE")
    return variables


def labels(given: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(given := given or {}, Mapping) or len(given) > _MOST_LABELS:
        message = f"labels must be a mapping of at most {_MOST_LABELS} names to values"
        raise InvalidInputError(message, "BAD_LABELS")
    for name, value in given.items():
        what = f"the label {quoted(identifier('the name of a label', name))}"
        if not isinstance(value, str):
            raise InvalidInputError(
                f"{what} must be text, not {type(value).__name__}", "BAD_LABELS"
            )
        identifier(what, value, longest=_LONGEST_LABEL)
    return dict(sorted(given.items()))


def time(what: str, value: datetime | None) -> datetime | None:
    if value is not None and not (isinstance(value, datetime) and value.tzinfo):
        message = f"{what} must be a datetime with a time zone, not {quoted(value)}"
        raise InvalidInputError(message, "BAD_TIME", field=what)
    return value


def order(value: str) -> Literal["create_time", "update_time"]:
    if value not in ("", *(known := ("create_time", "update_time"))):
        message = f"unknown order_by {quoted(value)}; {suggest(str(value), known)}"
        raise InvalidInputError(message, "UNKNOWN_ORDER")
    return "update_time" if value == "update_time" else "create_time"


def top_k(count: int) -> int:
    return min(not_negative("top_k", count) or _DEFAULT_TOP_K, _MAX_TOP_K)


def flag(what: str, value: bool) -> bool:
    """The text "false" must not count as true."""
    if not isinstance(value, bool):
        raise InvalidInputError(f"{what} must be True or False, not {quoted(value)}", "BAD_REQUEST")
    return value


def status(value: Status | str | None) -> Status | None:
    if not value:
        return None
    if (word := str(value).lower()) not in list(Status):
        message = f"unknown status {quoted(value)}; {suggest(str(value), Status)}"
        raise InvalidInputError(message, "UNKNOWN_STATUS")
    return Status(word)


def page_size(size: int) -> int:
    return min(not_negative("page_size", size) or _DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE)


def page_token(listing: str, cursor: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode((listing, cursor))).decode()


def page_cursor(listing: str, token: str, start: _Cursor, kind: Any) -> _Cursor:
    if not token:
        return start
    cursor: _Cursor
    with suppress(ValueError, TypeError):
        issued_for, cursor = msgspec.json.decode(
            base64.urlsafe_b64decode(token), type=tuple[str, kind]
        )
        if issued_for == listing:
            return cursor
    raise InvalidInputError("page_token did not come from this listing", "BAD_PAGE_TOKEN")
