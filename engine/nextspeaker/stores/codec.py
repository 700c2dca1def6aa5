"""Events and times as they are stored."""

from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from nextspeaker.conversation.events import Delta, MemberReplied, Message, PostQueued, Stored
from nextspeaker.errors import NewerFormatError
from nextspeaker.stores.brief_events import Brief, brief_form

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LIST = (b"[", "[")
_HOLDERS = (MemberReplied, PostQueued)

encode = msgspec.json.Encoder().encode
_decode_body = msgspec.json.Decoder(Stored).decode
_decode_brief = msgspec.json.Decoder(Brief).decode


def as_json(value: object) -> str:
    return encode(value).decode()


def encode_body(body: Stored | Delta) -> bytes:
    if isinstance(body, Message):
        body = _shortened(body)
    elif isinstance(body, _HOLDERS):
        body = replace(body, message=_shortened(body.message))
    return encode(brief_form(body) or body)


def decode_body(data: bytes | str) -> Stored:
    try:
        body: Stored = _decode_brief(data).whole() if data[:1] in _LIST else _decode_body(data)
    except msgspec.ValidationError:
        raise NewerFormatError("event") from None
    if isinstance(body, Message):
        return _restored(body)
    return replace(body, message=_restored(body.message)) if isinstance(body, _HOLDERS) else body


def _shortened(message: Message) -> Message:
    """A message's `raw` is usually its text and a hint. After "+", only that tail is stored."""
    raw, text = message.raw, message.text
    return replace(message, raw="+" + raw[len(text) :] if raw.startswith(text) else "=" + raw)


def _restored(message: Message) -> Message:
    return replace(message, raw=(message.text if message.raw[0] == "+" else "") + message.raw[1:])


def to_microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_microseconds(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND
