"""A prompt, as typed parts, and its form in a chat completion request."""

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


Part = Text | ToolRequest | ToolResult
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


def chat_json(message: PromptMessage) -> dict[str, Any]:
    texts, requests = [], []
    for part in message.parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, ToolRequest):
            function = {"name": part.tool, "arguments": part.arguments}
            call = {"id": part.call_id, "type": "function", "function": function}
            requests.append(part.provider_fields | call)
        else:
            return {"role": message.role, "tool_call_id": part.call_id, "content": part.text}
    plain = {"role": message.role, "content": paragraphs(texts) or None}
    return {**plain, **message.provider_fields, "tool_calls": requests} if requests else plain
