"""A request for a chat completion. Fields that we have no use for are ignored."""

from itertools import takewhile
from typing import Any, Literal

import msgspec

from nextspeaker import Attachment, InvalidInputError
from nextspeaker.api.hosting import quoted
from nextspeaker_service.doors.front.requests import Steering, file_in_base64, file_in_url

_LONGEST_AUTHOR = 128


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


class ChatMessage(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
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
    messages: list[ChatMessage]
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
        """Only the answer to the user's previous message counts: an older one may read alike."""
        turns = [it for it in self.messages if it.role in ("user", "assistant")]
        answer = takewhile(lambda it: it.role == "assistant", reversed(turns[:-1]))
        return any(text in it.text for it in answer)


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
            raise bad_field("messages", "a file needs `file_data`; a `file_id` names nothing here")
    known = "text, image_url, input_audio or file, with the field of that name"
    raise bad_field("messages", f"cannot read a part of type {quoted(part.type)}; send {known}")


def bad_field(field: str, message: str) -> InvalidInputError:
    return InvalidInputError(message, "BAD_REQUEST", field=field)
