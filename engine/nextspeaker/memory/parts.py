"""A prompt, as typed parts, and its form in a chat completion request."""

import base64
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct


class Text(Struct, frozen=True):
    """Parts of text that follow each other are paragraphs."""

    text: str


class ToolRequest(Struct, frozen=True):
    call_id: str
    tool: str
    arguments: str  # JSON
    provider_fields: dict[str, Any] = {}  # what its server put in the call, and wants back


class ToolResult(Struct, frozen=True):
    call_id: str
    text: str


class Image(Struct, frozen=True):
    """It is sent only once its `data` has been read. The text beside it names it either way."""

    attachment_id: str
    media_type: str
    data: bytes = b""


Part = Text | Image | ToolRequest | ToolResult
PromptRole = Literal["system", "user", "assistant", "tool"]


class PromptMessage(Struct, frozen=True):
    role: PromptRole
    parts: list[Part]
    provider_fields: dict[str, Any] = {}  # such as the reasoning behind its tool requests


def says(role: PromptRole, *paragraphs: str) -> PromptMessage:
    """Empty paragraphs are left out."""
    return PromptMessage(role, [Text(text) for text in paragraphs if text])


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def chat_json(message: PromptMessage, *, with_images: bool = True) -> dict[str, Any]:
    texts, requests = [], []
    images: list[tuple[int, Image]] = []  # each after so many texts
    for part in message.parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, Image):
            images += [(len(texts), part)] * bool(with_images and part.data)
        elif isinstance(part, ToolRequest):
            function = {"name": part.tool, "arguments": part.arguments}
            call = {"id": part.call_id, "type": "function", "function": function}
            requests.append(part.provider_fields | call)
        else:
            return {"role": message.role, "tool_call_id": part.call_id, "content": part.text}
    if images:
        return {"role": message.role, "content": _with_images(texts, images)}
    plain = {"role": message.role, "content": paragraphs(texts) or None}
    return {**plain, **message.provider_fields, "tool_calls": requests} if requests else plain


def _with_images(texts: list[str], images: list[tuple[int, Image]]) -> list[dict[str, Any]]:
    content: list[dict[str, Any]] = []
    done = 0
    for place, image in [*images, (len(texts), None)]:
        if text := paragraphs(texts[done:place]):
            content.append({"type": "text", "text": text})
        if image:
            url = f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            content.append({"type": "image_url", "image_url": {"url": url}})
        done = place
    return content
