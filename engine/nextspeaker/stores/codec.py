"""Events, states and times as they are stored."""

from datetime import UTC, datetime, timedelta

import msgspec

from nextspeaker.conversation.events import Stored
from nextspeaker.conversation.state import State

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

encode = msgspec.json.Encoder().encode
decode_body = msgspec.json.Decoder(Stored).decode
decode_state = msgspec.json.Decoder(State).decode


def to_microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_microseconds(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND
