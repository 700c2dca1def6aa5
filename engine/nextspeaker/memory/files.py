"""How attachments appear in a prompt: each as a line that names it, then its text or its image."""

import json
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from nextspeaker.conversation.values import Attachment
from nextspeaker.memory.parts import Image, paragraphs

PDF = "application/pdf"

# By attachment id. None stands for a document that could not be read.
Texts = Mapping[str, str | None]

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXT_ENDINGS = ("json", "xml", "yaml", "toml", "csv", "javascript", "/sql", "/x-sh", "/rfc822")
_UNOPENED: Texts = MappingProxyType({})


def is_document(file: Attachment) -> bool:
    kind = file.media_type
    return kind == PDF or kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS)


def images_in(files: Iterable[Attachment]) -> list[Image]:
    return [Image(it.id, it.media_type) for it in files if it.media_type in _IMAGE_TYPES]


def with_files(text: str, files: Iterable[Attachment], texts: Texts = _UNOPENED) -> str:
    return paragraphs([text, *(_shown(file, texts) for file in files)])


def _shown(file: Attachment, texts: Texts) -> str:
    name = json.dumps(file.name, ensure_ascii=False)
    line = f"Attached: {name}, {file.media_type}, {file.size:,} bytes"
    if file.id not in texts:
        return f"[{line}]"
    if (text := texts[file.id]) is None:
        return f"[{line}. It is unreadable.]"
    return f"[{line}. Its text:]\n{text}\n[End of {name}]" if text else f"[{line}. It has no text.]"
