"""A turn's tool calls and results, as the speaker who made them is reminded of them."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from nextspeaker.base.effort import spend
from nextspeaker.base.tokens import shortened
from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.memory.envelope import inert, inert_json
from nextspeaker.memory.files import with_files
from nextspeaker.memory.parts import PromptMessage, ToolRequest, ToolResult, says
from nextspeaker.replies.reader import without_reasoning

ToolUses = Sequence[ToolCalled | ToolReturned]

_TOKENS_AROUND = 10
_SHORTEST_RESULT = 32
_NOT_RUN = "Error: This call was withdrawn, and was not run."


def portable_call_id(*parts: object) -> str:
    """Nine letters and digits, which is all that Mistral's templates accept."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:9]


def provider_fields(origin: str, message: dict[str, Any], call: dict[str, Any]) -> str:
    return json.dumps({"origin": origin, "message": message, "call": call})


def tool_use_tokens(tool_uses: ToolUses) -> int:
    return sum(use.tokens + _TOKENS_AROUND for use in tool_uses)


def fitted(tool_uses: ToolUses, most: int) -> ToolUses:
    """With its results shortened alike, so that it comes to about `most` tokens."""
    if tool_use_tokens(tool_uses) <= most:
        return tool_uses
    share = max(most * 2 // len(tool_uses), _SHORTEST_RESULT)
    return [
        replace(use, result=shortened(use.result, share), tokens=share)
        if isinstance(use, ToolReturned) and use.tokens > share
        else use
        for use in tool_uses
    ]


def tool_use_messages(
    tool_uses: ToolUses, origin: str, *, with_text: bool
) -> Iterator[PromptMessage]:
    """`with_text` is false for a finished turn, whose message repeats the text of its calls."""
    results = {it.call_id: it for it in tool_uses if isinstance(it, ToolReturned)}
    made = (it for it in tool_uses if isinstance(it, ToolCalled))
    for _, group in groupby(made, key=lambda call: call.round):
        calls = list(group)
        text = without_reasoning(calls[0].raw) if with_text else ""
        message = says("assistant", inert(text))
        requests = [_request_for(call, origin, message.provider_fields) for call in calls]
        message.parts.extend(requests)
        yield message
        for call, request in zip(calls, requests, strict=True):
            returned = results.get(call.call_id)
            result = ToolResult(request.call_id, _result_text(returned) if returned else _NOT_RUN)
            yield PromptMessage("tool", [result])


def _request_for(call: ToolCalled, origin: str, message_fields: dict[str, Any]) -> ToolRequest:
    """A server's own ids and fields are sent back only to that server.

    Those that belong on the assistant's message are added to `message_fields`.
    """
    fields = json.loads(call.provider_fields)
    # Servers that parse the history refuse arguments that are not JSON.
    arguments = inert_json(call.arguments) if parsed_arguments(call.arguments) else "{}"
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.tool)[:64]  # the model may have made it up
    if fields["origin"] != origin:
        return ToolRequest(portable_call_id(call.turn, call.call_id), name, arguments)
    message_fields |= fields["message"]
    return ToolRequest(call.call_id, name, arguments, fields["call"])


def parsed_arguments(arguments: str) -> dict[str, Any] | None:
    """None unless they are a JSON object. Some servers send nothing for a tool that takes none."""
    spend(len(arguments))
    try:
        parsed = msgspec.json.decode(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _result_text(returned: ToolReturned) -> str:
    text = with_files(returned.result, returned.attachments)
    text = inert(text) if text.strip() else "(no output)"
    return f"Error: {text}" if returned.is_error else text
