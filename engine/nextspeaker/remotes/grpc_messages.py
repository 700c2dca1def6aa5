"""The messages of `SpeakerService.TakeTurn`, from and to the engine's values."""

from typing import Any

from google.protobuf.message import DecodeError

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.turn import Turn
from nextspeaker.conversation.values import NO_USAGE, Role
from nextspeaker.remotes.failures import RemoteError
from nextspeaker.remotes.struct_values import values_in
from nextspeaker.remotes.turn_call import Answer, plain_message, plain_turn
from nextspeaker_protos.v1 import events_pb2, speakers_pb2

TAKE_TURN = "/nextspeaker.v1.SpeakerService/TakeTurn"

_ROLES = {Role.HUMAN: events_pb2.ROLE_HUMAN, Role.AI: events_pb2.ROLE_AI}


def request_for(turn: Turn) -> bytes:
    return speakers_pb2.TakeTurnRequest(**plain_turn(turn, _message)).SerializeToString()


def part_in(data: bytes) -> str | Answer:
    """A delta, the answer, or None for a part that only a later version knows."""
    try:
        response = speakers_pb2.TakeTurnResponse.FromString(data)
    except DecodeError:
        raise RemoteError("its answer is not a TakeTurnResponse") from None
    match response.WhichOneof("part"):
        case "delta":
            return response.delta
        case "reply":
            return _answer(response.reply)
    return None


def _message(message: Message) -> dict[str, Any]:
    """Setting a field costs as much when it is empty, and most are."""
    fields = {name: value for name, value in plain_message(message).items() if value}
    if message.usage == NO_USAGE:
        del fields["usage"]
    fields["role"] = _ROLES[message.role]
    return fields


def _answer(reply: speakers_pb2.Reply) -> Answer:
    return {
        "text": reply.text,
        "next": reply.next,
        "variables": values_in(reply.variables),
        "data": values_in(reply.data),
        "attachments": [
            {"name": it.name, "media_type": it.media_type, "data": it.data}
            for it in reply.attachments
        ],
    }
