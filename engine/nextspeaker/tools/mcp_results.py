"""The result of an MCP call, as the text that the model reads."""

from typing import Any

import msgspec
from mcp import types

from nextspeaker.base.json_values import value_as_text


def text_of(result: types.CallToolResult) -> str:
    texts = [_text_of_block(block) for block in result.content]
    data = result.structured_content
    if data is not None and not (any(texts) and _already_say(texts, data)):
        texts = [*filter(None, texts), value_as_text(data)]
    return "\n".join(texts)


def _text_of_block(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=resource):
            return f"[resource left out: {resource.uri}]"
        case types.ResourceLink():
            shown = {"type", "uri", "name", "title", "description", "mime_type", "size"}
            return block.model_dump_json(include=shown, by_alias=True, exclude_none=True)
    return f"[{block.type} left out]"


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
