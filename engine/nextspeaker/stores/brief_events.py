"""Nearly every turn is a plain reply and a handoff, and those two are stored as lists.

The names of their fields would take a quarter of a log. A list's order is part of the store's
format, so a field is only ever added at the end, with a default.
"""

from msgspec import Struct

from nextspeaker.conversation.events import Delta, Handoff, Message, Stored
from nextspeaker.conversation.values import DecidedBy, Usage


class _Reply(Struct, array_like=True, tag="m"):
    speaker: str
    text: str
    raw: str
    turn: int
    tokens: int
    sent: str
    usage: tuple[int, int, int, int, float]

    def whole(self) -> Message:
        read, written, cached, calls, cost = self.usage
        return Message(
            speaker=self.speaker,
            text=self.text,
            raw=self.raw,
            turn=self.turn,
            tokens=self.tokens,
            sent=self.sent,
            usage=Usage(
                input_tokens=read,
                output_tokens=written,
                cached_tokens=cached,
                model_calls=calls,
                cost=cost,
            ),
        )


class _Handoff(Struct, array_like=True, tag="h"):
    speaker: str
    next: str
    decided_by: DecidedBy

    def whole(self) -> Handoff:
        return Handoff(speaker=self.speaker, next=self.next, decided_by=self.decided_by)


Brief = _Reply | _Handoff


def brief_form(body: Stored | Delta) -> Brief | None:
    """None unless it holds all that the event does."""
    brief: Brief
    if isinstance(body, Message):
        used = body.usage
        counts = used.input_tokens, used.output_tokens, used.cached_tokens, used.model_calls
        words = body.speaker, body.text, body.raw
        brief = _Reply(*words, body.turn, body.tokens, body.sent, (*counts, used.cost))
    elif isinstance(body, Handoff):
        brief = _Handoff(body.speaker, body.next, body.decided_by)
    else:
        return None
    return brief if brief.whole() == body else None
