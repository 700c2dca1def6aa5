"""Fitting a prompt to a model. Only the window gives way; the rest is never trimmed."""

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any

from nextspeaker.base import tokens
from nextspeaker.base.effort import is_in_haste
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.memory.parts import PromptMessage, chat_json
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.providers.calls import EMPTY_WINDOW, ModelRequest
from nextspeaker.providers.model_caller import Target

_SMALLEST_WINDOW = 48
_TOKENS_AROUND = 4


async def fitted_request(
    target: Target,
    window_within: Callable[[int | None], Awaitable[MemoryWindow]],
    prompt: Callable[[MemoryWindow], list[PromptMessage]],
    *,
    tools: Sequence[dict[str, Any]] = (),
    **request: Any,
) -> ModelRequest:
    """`window_within` gives a window of at most so many tokens, and `prompt` builds on a window."""

    @cache
    def fixed_tokens() -> int:
        parts = [*map(chat_json, prompt(EMPTY_WINDOW)), *tools]
        return sum(_TOKENS_AROUND + tokens.count(_text_of(part)) for part in parts)

    def messages() -> list[PromptMessage]:
        if not is_in_haste():
            fixed_tokens()  # it is a long prompt, and a pause may want its count at once
        return prompt(window)

    if (room := target.prompt_tokens) is not None:
        room = max(room - await without_stalling(fixed_tokens), _SMALLEST_WINDOW)
    window = await window_within(room)
    return ModelRequest(
        model=target.model,
        messages=await without_stalling(messages),
        count_tokens=lambda: fixed_tokens() + window.tokens,
        window=window,
        tools=tools,
        **request,
    )


def _text_of(part: dict[str, Any]) -> str:
    is_plain = "role" in part and "tool_calls" not in part
    return str(part["content"]) if is_plain else json.dumps(part)
