"""Files that come with a message, a task or a tool's result."""

import hashlib
import mimetypes
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import quoted
from nextspeaker.conversation.values import Attachment
from nextspeaker.errors import InvalidInputError

Attachments = Iterable[Attachment | Mapping[str, Any]]

ANY_BYTES = "application/octet-stream"

_MOST_FILES = 100
_LONGEST_NAME = 255
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w!#$&^.+-]{0,126}/[a-z0-9][\w!#$&^.+-]{0,126}", re.ASCII)
_NOT_IN_PYTHONS_TABLE = {".md": "text/markdown", ".webp": "image/webp", ".log": "text/plain"}
_NOT_IN_PYTHONS_TABLE |= dict.fromkeys((".yaml", ".yml"), "application/yaml")


def accepted(
    given: Attachments | None, limits: InputLimits, tool: str = ""
) -> tuple[Attachment, ...]:
    """With their ids and sizes. They keep their `data` until a `Decision` sets it aside."""
    if not (files := as_attachments(given)):
        return ()
    if len(files) > _MOST_FILES:
        raise _bad(f"there are {len(files):,} attachments, and {_MOST_FILES} is the most")
    limits.check_size(
        "the attachments' data", sum(len(it.data) for it in files), "attachment_bytes"
    )
    return tuple(_identified(file, tool) for file in files)


def as_attachments(given: Attachments | None) -> list[Attachment]:
    """A mapping with the same keys may stand for one."""
    items = [given] if isinstance(given, Attachment | Mapping) else given or ()
    try:
        files = [it if isinstance(it, Attachment) else Attachment(**it) for it in items]
    except TypeError:
        raise _bad("an attachment has `name`, `media_type` and `data`") from None
    for file in files:
        if not isinstance(file.data, bytes | bytearray | memoryview):
            raise _bad(f"the data of {quoted(file.name)} is {type(file.data).__name__}, not bytes")
        if file.size and not file.data:
            raise _bad(f"{quoted(file.name)} has no data; to attach a stored file, read it first")
    return files


def _identified(file: Attachment, tool: str) -> Attachment:
    name, data = file.name or "attachment", bytes(file.data)
    if not (isinstance(name, str) and len(name) <= _LONGEST_NAME and _is_printable(name)):
        raise _bad(f"the name {quoted(name)} is not up to {_LONGEST_NAME} printable characters")
    media_type = str(file.media_type).partition(";")[0].strip().lower() or ANY_BYTES
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise _bad(f"{quoted(file.media_type)} is not a media type such as image/png")
    if media_type == ANY_BYTES and "." in name:  # a browser sends this type when it does not know
        media_type = _media_types().get("." + name.rpartition(".")[2].lower(), ANY_BYTES)
    digest = hashlib.sha256(f"{name}\n{media_type}\n{tool}\n".encode() + data).hexdigest()
    return Attachment(name, media_type, data, id=digest[:32], size=len(data), tool=tool)


def _is_printable(name: str) -> bool:
    """macOS puts a narrow no-break space into the name of each screenshot."""
    return re.sub("[\xa0\u2000-\u200d\u202f\u3000]", " ", name).isprintable()


@cache
def _media_types() -> dict[str, str]:
    """Python's own table, and not the machine's, so that every replica gives the same."""
    return mimetypes.MimeTypes().types_map[True] | _NOT_IN_PYTHONS_TABLE


def _bad(cause: str) -> InvalidInputError:
    return InvalidInputError(cause, "BAD_ATTACHMENT")
