"""A caller's message, as an utterance or as the decision on an approval."""

from typing import Any, TypeVar

import msgspec
from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict

from nextspeaker import Attachment
from nextspeaker.api.hosting import excerpt, quoted
from nextspeaker.api.hosting.serving import spend
from nextspeaker.api.hosting.visits import Utterance
from nextspeaker_service.doors.front.requests import Steering, file_in_url

_Value = TypeVar("_Value")
_LARGEST_EXACT = 2**53


class Verdict(msgspec.Struct):
    """Other fields are ignored, so a caller may send back the part that asked for it."""

    approval_id: str
    approved: bool


def utterance_in(message: types.Message) -> Utterance:
    if message.role != types.Role.ROLE_USER:
        raise InvalidParamsError("a caller's message must have the user's role")
    if any(it.WhichOneof("content") is None for it in message.parts):
        raise InvalidParamsError("each part needs one of `text`, `raw` and `data`")
    spend(message.metadata.ByteSize() + sum(it.data.ByteSize() for it in message.parts))
    given = _with_integers(MessageToDict(message.metadata)).get("nextspeaker", {})
    steering = _read(given, Steering, "metadata.nextspeaker")
    values = [MessageToDict(it.data) for it in message.parts if it.HasField("data")]
    return Utterance(
        text="\n".join(it.text for it in message.parts if it.text),
        attachments=[_file_in(it) for it in message.parts if it.HasField("raw") or it.url],
        values=_with_integers(values),
        next=steering.next,
        data=steering.data,
        variables=steering.variables,
        message_id=message.message_id,
    )


def verdict_in(utterance: Utterance) -> Verdict | None:
    if not any(isinstance(it, dict) and "approval_id" in it for it in utterance.values):
        return None
    first, *others = utterance.values
    if others or utterance.attachments or utterance.next or utterance.data or utterance.variables:
        raise InvalidParamsError("a message that decides an approval may hold only text beside it")
    return _read(first, Verdict, "the decision")


def _file_in(part: types.Part) -> Attachment:
    if part.HasField("raw"):
        return Attachment(name=part.filename, media_type=part.media_type, data=part.raw)
    if not part.url.lower().startswith("data:"):
        message = f"{quoted(part.url)} is not fetched; send the file's bytes"
        raise ContentTypeNotSupportedError(message)
    return file_in_url(part.url, part.filename)


def _with_integers(value: Any) -> Any:
    """Protobuf makes every number a float, so an order's number would be read out as 77.0."""
    if isinstance(value, dict):
        return {name: _with_integers(it) for name, it in value.items()}
    if isinstance(value, list):
        return [_with_integers(it) for it in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT
    return int(value) if is_whole else value


def _read(value: Any, kind: type[_Value], what: str) -> _Value:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InvalidParamsError(f"cannot read {what}: {excerpt(str(error), 400)}") from None
