"""Showing a tool call that awaits approval: all of it, with nothing that the eye would miss."""

import json
import re
from contextlib import suppress
from textwrap import indent

import msgspec

from nextspeaker import Approval, Waiting

# Python counts these fillers and variation selectors as printable, but they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def question_of(waiting: Waiting) -> str:
    tool = waiting.approval and waiting.approval.tool
    return _visible(f"{waiting.speaker} is asked to approve {tool or 'a tool call'}")


def arguments_of(approval: Approval) -> str:
    """Indented JSON. It is laid out as text, since parsing could round a number."""
    text = approval.arguments
    with suppress(ValueError, RecursionError):
        text = msgspec.json.format(text, indent=2)
    return indent(_visible(text), "  ")


def whole_call(waiting: Waiting) -> str:
    assert waiting.approval is not None
    return f"{question_of(waiting)}\n{arguments_of(waiting.approval)}".rstrip()


def _visible(text: str) -> str:
    """JSON's own escapes are used, so the text still means the same value."""
    return "".join(
        it if it == "\n" or (it.isprintable() and not _BLANK.match(it)) else json.dumps(it)[1:-1]
        for it in text
    )
