"""The result of an MCP call, as the text that the model reads."""

import base64
from contextlib import suppress
from typing import Any

import msgspec
from mcp import types

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.text import excerpt
from nextspeaker.conversation.values import Attachment


def text_of(result: types.CallToolResult) -> str:
    texts = [_text_of_block(block) for block in result.content]
    data = result.structured_content
    if data is not None and not (any(texts) and _already_say(texts, data)):
        texts = [*texts, value_as_text(data)]
    return "\n".join(filter(None, texts))


def files_in(result: types.CallToolResult) -> list[Attachment]:
    files = []
    name: str
    for block in result.content:
        match block:
            case types.ImageContent() | types.AudioContent():
                name, media_type, data = block.type, block.mime_type, block.data
            case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
                name = excerpt(str(blob.uri).rpartition("/")[2])
                media_type, data = blob.mime_type or "", blob.blob
            case _:
                continue
        with suppress(ValueError):
            files.append(Attachment(name, media_type, base64.b64decode(data)))
    return files


def _text_of_block(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            shown = {"type", "uri", "name", "title", "description", "mime_type", "size"}
            return block.model_dump_json(include=shown, by_alias=True, exclude_none=True)
    return ""  # it is one of `files_in`


def _already_say(texts: list[str], data: Any) -> bool:
    """Most servers send their data as text too, and the model need not read it twice.

    Python's SDK puts what is no object under `result`, and sends a list as a block for each item.
    """
    values = [data, data["result"]] if isinstance(data, dict) and [*data] == ["result"] else [data]
    readings = (texts, [_decoded(text) for text in texts])
    return any(value == reading or value in reading for value in values for reading in readings)


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text
