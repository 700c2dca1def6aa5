"""One try at a remote speaker's turn, whichever transport carries it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from msgspec.structs import asdict

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.turn import Turn
from nextspeaker.conversation.values import Attachment
from nextspeaker.plan.plan import Remote
from nextspeaker.remotes.keys import Key

# Those fields of a `Reply` that the remote gave, as plain values. None is a pass.
Answer = dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class TurnCall:
    remote: Remote
    turn: Turn
    key: Key
    headers: Mapping[str, str]
    timeout: float
    on_delta: Callable[[str], None]
    void_deltas: Callable[[], None]


class Transport(Protocol):
    async def take_turn(self, call: TurnCall) -> Answer:
        """Raises RemoteError, with the key hidden in its message."""


def plain_turn(turn: Turn, message: Callable[[Message], Any]) -> dict[str, Any]:
    """Every field of a turn, even an empty one. `message` gives the form of each message."""
    return {
        "conversation_id": turn.conversation_id,
        "speaker": turn.speaker,
        "number": turn.number,
        "task": turn.task,
        "messages": [message(it) for it in turn.messages],
        "variables": turn.variables,
        "allowed": turn.allowed,
        "idempotency_key": turn.idempotency_key,
        "attachments": [_plain_attachment(it) for it in turn.attachments],
        "passages": [asdict(it) for it in turn.passages],
        "recalled": [message(it) for it in turn.recalled],
        "tenant": turn.tenant,
    }


def plain_message(message: Message) -> dict[str, Any]:
    """Encoding the struct itself would leave out each field that has its default."""
    fields = asdict(message)
    fields["usage"] = asdict(message.usage)
    fields["attachments"] = [_plain_attachment(it) for it in message.attachments]
    fields["sources"] = [asdict(it) for it in message.sources]
    return fields


def _plain_attachment(attachment: Attachment) -> dict[str, Any]:
    """Its bytes stay in the store, so that they are not sent again with every turn."""
    return {name: value for name, value in asdict(attachment).items() if name != "data"}
