"""What a seat hears, as the one message of a chat completion."""

import hashlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from typing import Any, Literal

import msgspec
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage
from openai.types.chat import chat_completion as whole
from openai.types.chat import chat_completion_chunk as chunked
from openai.types.completion_usage import PromptTokensDetails

from nextspeaker import EndReason, Message, UnavailableError, Usage
from nextspeaker.api.hosting import quoted
from nextspeaker.api.hosting.visits import Heard, Said, Standing, Withdrawn, Words
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.standings import notice, pause_error

_BETWEEN_MESSAGES = "\n\n"
_OUT_OF_BUDGET = (
    EndReason.MAX_TURNS,
    EndReason.MAX_UNATTENDED_TURNS,
    EndReason.MAX_TOTAL_TOKENS,
    EndReason.MAX_COST,
    EndReason.MAX_DURATION,
)


class Answer:
    def __init__(
        self,
        visit: Visit,
        graph: str,
        seq: int,
        missed: Iterable[Said],
        heard: AsyncGenerator[Heard, None],
    ) -> None:
        self._visit = visit
        self._missed = missed
        self._heard = heard
        self._messages: list[Message] = []
        self._standing: Standing
        digest = hashlib.sha256(f"{visit.conversation_id}\n{seq}".encode()).hexdigest()
        self._about: dict[str, Any] = {
            "id": f"chatcmpl-{digest[:24]}",
            "created": int(time.time()),
            "model": graph,
        }

    async def completion(self) -> ChatCompletion:
        content = "".join([text async for text in self._content()])
        message = ChatCompletionMessage(role="assistant", content=content, refusal=None)
        choice = whole.Choice(
            index=0, message=message, finish_reason=self._finish_reason, logprobs=None
        )
        return ChatCompletion(
            object="chat.completion",
            choices=[choice],
            usage=_usage(self._standing.usage),
            **self._about,
            **self._details,
        )

    async def chunks(self, with_usage: bool) -> AsyncGenerator[ChatCompletionChunk, None]:
        def chunk(delta: chunked.ChoiceDelta, finish_reason: Any = None, **more: Any) -> Any:
            choice = chunked.Choice(index=0, delta=delta, finish_reason=finish_reason)
            return self._chunk([choice], **more)

        yield chunk(chunked.ChoiceDelta(role="assistant", content=""))
        async with aclosing(self._content()) as content:
            async for text in content:
                yield chunk(chunked.ChoiceDelta(content=text))
        yield chunk(chunked.ChoiceDelta(), self._finish_reason, **self._details)
        if with_usage:
            yield self._chunk([], usage=_usage(self._standing.usage))

    def _chunk(self, choices: list[chunked.Choice], **more: Any) -> ChatCompletionChunk:
        return ChatCompletionChunk(
            object="chat.completion.chunk", choices=choices, **self._about, **more
        )

    async def _content(self) -> AsyncGenerator[str, None]:
        """Everyone else's messages, with a blank line between them."""
        has_text, writing = False, ""  # the id of the message that the last text was from
        async with aclosing(self._heard):
            async for item in self._items():
                if text := self._text_of(item):
                    source = "" if isinstance(item, Standing) else item.id
                    yield (_BETWEEN_MESSAGES if has_text and source != writing else "") + text
                    has_text, writing = True, source
                elif isinstance(item, Withdrawn):
                    writing = ""

    async def _items(self) -> AsyncIterator[Heard]:
        for said in self._missed:
            yield said
        async for item in self._heard:
            yield item

    def _text_of(self, item: Heard) -> str:
        match item:
            case Words():
                return item.text
            case Said() if not (item.is_own or item.message.interrupted):
                self._messages.append(item.message)
                return item.rest
            case Withdrawn(has_failed=True):
                cause = f"the reply of {quoted(item.speaker)} failed part-way"
                advice = "send the same messages again, with this X-Conversation-Id"
                raise UnavailableError(f"{cause}; {advice}", "ATTEMPT_FAILED")
            case Standing(paused=paused) if paused:
                raise pause_error(paused)
            case Standing():
                self._standing = item
                # A chat would otherwise show an empty reply.
                return (
                    "" if any(it.text for it in self._messages) else notice(item, self._visit.seat)
                )
        return ""

    @property
    def _finish_reason(self) -> Literal["stop", "length"]:
        was_cut = bool(self._messages) and self._messages[-1].truncated
        return "length" if was_cut or self._standing.end_reason in _OUT_OF_BUDGET else "stop"

    @property
    def _details(self) -> dict[str, Any]:
        """What the protocol has no place for, in a field that its clients pass over."""
        standing = self._standing
        details = {
            "conversation_id": self._visit.conversation_id,
            "status": standing.status,
            "end_reason": standing.end_reason,
            "waiting": standing.waits,
            "messages": self._messages,
        }
        return {"nextspeaker": msgspec.to_builtins(details)}


def _usage(usage: Usage) -> CompletionUsage:
    return CompletionUsage(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        prompt_tokens_details=PromptTokensDetails(cached_tokens=usage.cached_tokens),
    )
