"""One line of the output."""

import json
import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from nextspeaker import Usage

# JSON allows these as they are, but some readers break lines at them, and terminals obey others.
_BEST_ESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Outcome = Literal["ended", "waiting", "failed"]


class Failure(Struct, frozen=True, kw_only=True):
    line: int
    reason: str
    message: str
    will_retry: bool  # in the next run, with no flag


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A field that is None is not written."""

    row: int
    line: int
    id: str | int | None = None
    status: Outcome
    error: Failure | None = None
    end_reason: str | None = None
    waiting_for: tuple[str, ...] | None = None
    task: str | None = None
    opening: str | None = None
    speaker: str | None = None
    text: str | None = None
    data: dict[str, Any] | None = None
    variables: dict[str, Any] | None = None
    labels: dict[str, str] | None = None
    turns: int | None = None
    usage: dict[str, Any] | None = None
    conversation_id: str | None = None
    graph_version: str | None = None
    key: str  # what the row says, as a digest, and which of the rows that say so it is


LINE_START = b'{"row": '


def usage_fields(usage: Usage) -> dict[str, Any]:
    """With those that are zero, so that a script can add them up."""
    return msgspec.structs.asdict(usage)


def line_of(result: Result) -> bytes:
    return _encoded(msgspec.to_builtins(result))


def result_in(line: bytes) -> Result | None:
    try:
        return msgspec.convert(json.loads(line), Result)
    except (ValueError, RecursionError):
        return None


def renumbered(line: bytes, row: int, input_line: int) -> bytes:
    """For a row that may have moved in the input. Fields that a user has added are kept."""
    fields = json.loads(line) | {"row": row, "line": input_line}
    if fields.get("error"):
        fields["error"]["line"] = input_line
    return _encoded(fields)


def _encoded(fields: dict[str, Any]) -> bytes:
    text = json.dumps(fields, ensure_ascii=False)
    return _BEST_ESCAPED.sub(lambda it: f"\\u{ord(it[0]):04x}", text).encode() + b"\n"
