"""What a function speaker or a tool is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from nextspeaker.conversation.events import Message


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """The conversation so far, as its speaker hears it. A tool may take one as a parameter."""

    conversation_id: str
    speaker: str
    number: int
    task: str
    messages: tuple[Message, ...]
    variables: Mapping[str, Any]
    allowed: tuple[str, ...]
    # The same if this call is made again after a crash. Give it to whatever must happen only once.
    idempotency_key: str


@dataclass(frozen=True, slots=True)
class Reply:
    """What a function speaker says, or a tool returns.

    `next` counts as a hint, and overrules any in `text`. From a tool, it ends the speaker's turn.
    `variables` may change those that the speaker `sets`.
    """

    text: str = ""
    _: KW_ONLY
    next: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
