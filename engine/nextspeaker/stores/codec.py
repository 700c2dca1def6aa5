"""Events and times as they are stored."""

from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from nextspeaker.conversation.events import Delta, Message, Stored
from nextspeaker.errors import NewerFormatError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

encode = msgspec.json.Encoder().encode
_decode_body = msgspec.json.Decoder(Stored).decode


def as_json(value: object) -> str:
    return encode(value).decode()


def encode_body(body: Stored | Delta) -> bytes:
    """A message's `raw` is usually its text and a hint. After "+", only that tail is stored."""
    if isinstance(body, Message):
        extends = body.raw.startswith(body.text)
        body = replace(body, raw="+" + body.raw[len(body.text) :] if extends else "=" + body.raw)
    return encode(body)


def decode_body(data: bytes | str) -> Stored:
    try:
        body: Stored = _decode_body(data)
    except msgspec.ValidationError:
        raise NewerFormatError("event") from None
    if isinstance(body, Message):
        return replace(body, raw=(body.text if body.raw[0] == "+" else "") + body.raw[1:])
    return body


def to_microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_microseconds(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND
