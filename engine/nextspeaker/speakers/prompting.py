"""Fitting a prompt to a model. Only the window gives way; the rest is never trimmed."""

import json
from collections.abc import Awaitable, Callable, Sequence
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

    def count_fixed() -> int:
        parts = [*map(chat_json, prompt(EMPTY_WINDOW)), *tools]
        return sum(_TOKENS_AROUND + tokens.count(_text_of(part)) for part in parts)

    limit = target.prompt_tokens
    fixed = 0 if limit is None else await without_stalling(count_fixed)  # most turns never need it
    window = await window_within(None if limit is None else max(limit - fixed, _SMALLEST_WINDOW))

    def messages() -> list[PromptMessage]:
        nonlocal fixed
        if not (fixed or is_in_haste()):
            fixed = count_fixed()  # it is a long prompt, and a pause may want its count at once
        return prompt(window)

    return ModelRequest(
        model=target.model,
        messages=await without_stalling(messages),
        count_tokens=lambda: (fixed or count_fixed()) + window.tokens,
        window=window,
        tools=tools,
        **request,
    )


def _text_of(part: dict[str, Any]) -> str:
    is_plain = "role" in part and "tool_calls" not in part
    return str(part["content"]) if is_plain else json.dumps(part)
