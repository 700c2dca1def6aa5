"""What a function speaker is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nextspeaker.conversation.events import Message


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """The conversation so far, as a function speaker sees it."""

    conversation_id: str
    speaker: str
    number: int
    task: str
    messages: tuple[Message, ...]
    variables: Mapping[str, Any]
    allowed: tuple[str, ...]
    # The same if this turn is run again after a crash. Give it to whatever must happen only once.
    idempotency_key: str


@dataclass(frozen=True, slots=True)
class Reply:
    """What a function speaker says. `next` counts as a hint, and overrules any in `text`."""

    text: str
    next: str | None = None
