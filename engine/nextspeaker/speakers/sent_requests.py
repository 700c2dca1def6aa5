"""The field `sent` of an event, which notes the requests that its step had answered."""

import msgspec
from msgspec.structs import astuple, replace

from nextspeaker.providers.sent import Sent
from nextspeaker.speakers.context import TurnContext


def sent_by(context: TurnContext) -> str:
    if not (answered := context.meter.answered):
        return ""
    state = context.state
    member = state.speaker if state.speaker in context.plan.members else ""
    noted = [replace(it, after_seq=state.last_seq, member=member) for it in answered]
    return msgspec.json.encode([_without_defaults(it) for it in noted]).decode()


def requests_in(sent: str) -> list[Sent]:
    return msgspec.json.decode(sent, type=list[Sent]) if sent else []


def _without_defaults(sent: Sent) -> list[object]:
    """Every turn stores one, and most have only their first three fields."""
    fields = list(astuple(sent))
    while not fields[-1]:
        fields.pop()
    return fields
