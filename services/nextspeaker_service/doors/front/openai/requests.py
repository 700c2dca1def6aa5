"""A request for a chat completion, as an utterance. Fields that we have no use for are ignored."""

import hashlib
from typing import Any, Literal

import msgspec

from nextspeaker import Attachment, InvalidInputError
from nextspeaker.api.hosting import quoted
from nextspeaker.api.hosting.visits import Earlier, Utterance
from nextspeaker_service.doors.front.requests import Steering, file_in_base64, file_in_url

_LONGEST_AUTHOR = 128
_Role = Literal["system", "developer", "user", "assistant", "tool", "function"]
_ROLES: dict[_Role, Any] = {"developer": "system", "function": "tool"}


class _Image(msgspec.Struct):
    url: str


class _Audio(msgspec.Struct):
    data: str
    format: str = "wav"


class _File(msgspec.Struct):
    file_data: str | None = None
    filename: str | None = None


class _Part(msgspec.Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _Image | str | None = None
    input_audio: _Audio | None = None
    file: _File | None = None


class _Message(msgspec.Struct):
    role: _Role
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(filter(None, (it.text or it.refusal for it in self.content)))
        return self.content or ""

    @property
    def attachments(self) -> list[Attachment]:
        parts = self.content if isinstance(self.content, list) else []
        return [_file_in(it) for it in parts if it.type not in ("text", "refusal")]


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class ChatRequest(msgspec.Struct):
    model: str
    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: int | None = None
    user: Any = None
    safety_identifier: Any = None
    nextspeaker: Steering | None = None

    @property
    def author(self) -> str:
        """Some clients put whole records into these fields, which are then no names."""
        name = self.safety_identifier or self.user
        is_name = isinstance(name, str) and len(name) <= _LONGEST_AUTHOR and name.isprintable()
        return name if is_name else ""

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    def has_seen(self, text: str) -> bool:
        return any(text in it.text for it in self.messages if it.role == "assistant")

    def utterance(self, idempotency_key: str, *, is_first: bool) -> Utterance:
        """The user's last message. Once there is a log, it is the history."""
        if self.n not in (None, 1):
            raise _bad("n", "a conversation takes one course, so `n` must be 1")
        # Some front ends put their instructions last.
        turns = [it for it in self.messages if it.role not in ("system", "developer")]
        if not turns or turns[-1].role != "user":
            raise _bad("messages", 'the messages must end with one whose role is "user"')
        last, steering = turns[-1], self.nextspeaker or Steering()
        earlier = [it for it in self.messages if it is not last] if is_first else []
        content = msgspec.json.encode((self.messages, steering), order="sorted")
        return Utterance(
            text=last.text,
            attachments=last.attachments,
            next=steering.next,
            data=steering.data,
            variables=steering.variables,
            message_id=idempotency_key,
            fingerprint=hashlib.sha256(content).hexdigest(),
            history=[
                Earlier(_ROLES.get(it.role, it.role), it.text, it.attachments) for it in earlier
            ],
        )


def _file_in(part: _Part) -> Attachment:
    match part:
        case _Part(type="image_url", image_url=_Image(url=url) | str(url)):
            return file_in_url(url, "image")
        case _Part(type="input_audio", input_audio=_Audio(data=data, format=ending)):
            return file_in_base64(data, f"audio.{ending}")
        case _Part(type="file", file=_File(file_data=str(data), filename=name)):
            read = file_in_url if data.startswith("data:") else file_in_base64
            return read(data, name or "")
        case _Part(type="file"):
            raise _bad("messages", "a file needs `file_data`; a `file_id` names nothing here")
    known = "text, image_url, input_audio or file, with the field of that name"
    raise _bad("messages", f"cannot read a part of type {quoted(part.type)}; send {known}")


def _bad(field: str, message: str) -> InvalidInputError:
    return InvalidInputError(message, "BAD_REQUEST", field=field)
