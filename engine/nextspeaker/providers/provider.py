"""One model server: calls, their failures, and retries."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from time import monotonic
from urllib.parse import urlsplit

import aiohttp
import msgspec
from aiohttp.http_exceptions import HttpProcessingError

from nextspeaker.authoring.config.schema import ProviderConfig
from nextspeaker.base.beat import BEAT_SECONDS
from nextspeaker.base.effort import spend
from nextspeaker.base.log import logger
from nextspeaker.base.off_loop import TURNS, without_stalling
from nextspeaker.base.text import excerpt
from nextspeaker.conversation.values import Usage
from nextspeaker.providers import outcomes
from nextspeaker.providers.calls import (
    Completion,
    Listener,
    ModelCallError,
    ModelRequest,
    NotSentError,
)
from nextspeaker.providers.connection import Connection
from nextspeaker.providers.dialect import Dialect, Lesson
from nextspeaker.providers.failures import network_cause
from nextspeaker.providers.meter import Meter
from nextspeaker.providers.outcomes import Outcome
from nextspeaker.providers.sent import digest_of
from nextspeaker.providers.stream import StreamReader
from nextspeaker.providers.traffic import LONGEST_WAIT, Traffic
from nextspeaker.providers.usage import estimate, usage_of
from nextspeaker.replies.reasoning import STEPS_A_CHARACTER, ReasoningFilter

_SURELY_CUT_TOKENS = 256
_SHORTEST_SECRET = 4
_LESSON_SECONDS = 600  # servers are upgraded, and gateways route one name to several
_TRICKLE_BYTES = 32_768  # a read of more may have left bytes behind, which should not wait
_PLAIN_DIALECT = Dialect()
_NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)


class Provider:
    def __init__(
        self,
        config: ProviderConfig,
        base_url: str,
        api_key: str,
        *,
        is_default: bool,
        on_refusal: Callable[[ModelCallError, Lesson], None] | None = None,
    ) -> None:
        """`on_refusal` hears of each refusal that a call goes round, unseen by its caller."""
        self._config = config
        self._on_refusal = on_refusal
        self._api_key = api_key
        self._host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._dialects: dict[str, tuple[Dialect, float]] = {}  # by model, and until when
        self._seen_to_cut: set[str] = set()
        self._traffic = Traffic(config)
        self._connection = Connection(config, base_url, api_key, is_default=is_default)

    async def close(self) -> None:
        await self._connection.close()

    async def complete(
        self, model: str, request: ModelRequest, listener: Listener, meter: Meter
    ) -> Completion:
        """Call until there is a reply or the retries run out."""
        failures, dialect = 0, self._dialect_of(model)
        while meter.lost_calls:
            meter.add(estimate(request))
            meter.lost_calls -= 1
        while True:
            content = msgspec.json.encode(body := dialect.body(model, request))
            try:
                turn = self._traffic.turn(model, listener, has_fallback=request.has_fallback)
                async with turn as writer:
                    completion = await self._call(request, content, writer, meter)
            except NotSentError as error:
                failures += 1
                if request.has_fallback:
                    raise
                await self._before_retry(error, failures)
            except ModelCallError as error:
                listener.restart()
                lesson = dialect.lesson_in(request, body, error.words)
                if lesson and _is_worth_trying(lesson, error, failures):
                    dialect = dialect.after(lesson)
                    self._remember(model, lesson)
                    if self._on_refusal:
                        self._on_refusal(error, lesson)
                    continue
                failures += 1
                await self._before_retry(error, failures)
            else:
                self._warn_if_cut(model, request, completion.usage)
                return replace(completion, digest=digest_of(content), dialect=dialect.peculiarities)

    def _dialect_of(self, model: str) -> Dialect:
        dialect, until = self._dialects.get(model, (_PLAIN_DIALECT, 0))
        return dialect if until > monotonic() else _PLAIN_DIALECT

    def _remember(self, model: str, lesson: Lesson) -> None:
        logger().warning(
            "the server refused part of a request; trying another way",
            host=self._host,
            model=model,
            **{key: str(value) for key, value in lesson.changes.items()},
        )
        if lesson.is_clear:
            until = monotonic() + _LESSON_SECONDS
            self._dialects[model] = self._dialect_of(model).after(lesson), until

    def _warn_if_cut(self, model: str, request: ModelRequest, usage: Usage) -> None:
        """Ollama cuts a long prompt without a word. Only its count gives that away."""
        ours, theirs = request.window.tokens, usage.input_tokens
        is_cut = 0 < theirs < min(ours // 2, ours - _SURELY_CUT_TOKENS)
        if is_cut and model not in self._seen_to_cut:
            self._seen_to_cut.add(model)
            logger().warning(
                "the server may be cutting prompts; set the model's context_tokens",
                host=self._host,
                model=model,
                sent=ours,
                counted=theirs,
            )

    async def _before_retry(self, error: ModelCallError, failures: int) -> None:
        backoff = self._config.retry_delay * 2 ** min(failures - 1, 16) * random.uniform(0.75, 1.25)
        if not isinstance(error, NotSentError):
            logger().warning(
                "model call failed",
                host=self._host,
                status=error.status,
                # What a server says may quote the prompt, so only our own words are logged.
                cause="it reported an error" if error.words else str(error),
                tries=failures,
            )
        if (
            error.outcome not in (Outcome.BROKEN, Outcome.BUSY)
            or failures > self._config.retries
            or error.retry_after > LONGEST_WAIT
        ):
            tries = f" ({failures} tries)" if failures > 1 else ""
            error.args = (self._redacted(f"the model at {self._host} failed{tries}: {error}"),)
            raise error from None
        await asyncio.sleep(max(error.retry_after, min(backoff, LONGEST_WAIT)))

    async def _call(
        self, request: ModelRequest, content: bytes, listener: Listener, meter: Meter
    ) -> Completion:
        reader = StreamReader(
            request.max_reply_bytes, starts_in_reasoning=request.model.starts_in_reasoning
        )
        # If this task is cancelled, the call stays under way for whoever reads the meter.
        meter.under_way = partial(usage_of, reader, request, is_dropped=True)
        failure = await self._failure_of(self._stream(content, reader, listener), reader)
        usage = await without_stalling(usage_of, reader, request)
        meter.under_way = None
        meter.add(usage)
        if failure:
            raise failure
        return await without_stalling(_completion, reader, request, usage)

    async def _failure_of(self, call: Awaitable[None], reader: StreamReader) -> Exception | None:
        try:
            async with asyncio.timeout(self._config.call_timeout):
                await call
        except ModelCallError as error:
            return error
        except _NETWORK_ERRORS as error:
            # A connection that drops after the finish reason has cost us the usage at most.
            if not reader.finish_reason:
                return ModelCallError(network_cause(error), outcomes.BUSY)
        return None

    async def _stream(self, content: bytes, reader: StreamReader, listener: Listener) -> None:
        async with await self._connection.send(content) as response:
            while data := await response.content.readany():
                began = reader.first_text_time
                is_quick = reader.is_quick(data)
                if text := reader.feed(data) if is_quick else await TURNS.run(reader.feed, data):
                    listener.write(text)
                    if not began:  # watchers get it before we read on, even if the rest is here
                        await asyncio.sleep(0)
                if reader.overflowed:
                    logger().warning("reply cut off at input_limits.message_bytes")
                    return
                is_trickling = began and len(data) < _TRICKLE_BYTES and not reader.finish_reason
                if is_trickling and monotonic() - began > BEAT_SECONDS:
                    self._connection.rest_until_beat(response)
            if text := reader.finish() if reader.is_quick() else await TURNS.run(reader.finish):
                listener.write(text)

    def _redacted(self, text: str) -> str:
        """Some servers quote the key that they refuse."""
        secret = len(self._api_key) >= _SHORTEST_SECRET
        return text.replace(self._api_key, "[key]") if secret else text


def _is_worth_trying(lesson: Lesson, error: ModelCallError, failures: int) -> bool:
    """llama.cpp refuses with HTTP 500, but so does any server that is only having a bad moment."""
    if error.status == HTTPStatus.INTERNAL_SERVER_ERROR:
        return lesson.is_clear or failures > 0
    return error.outcome is Outcome.REFUSED and not error.outage


def _completion(reader: StreamReader, request: ModelRequest, usage: Usage) -> Completion:
    verdict, text = reader.verdict, reader.text
    why = f" (finish reason: {excerpt(reader.finish_reason)})" if reader.finish_reason else ""
    completion = partial(
        Completion,
        text=text,
        usage=usage,
        first_text_time=reader.first_text_time,
        was_streamed=bool(reader.is_event_stream),
    )
    if verdict.outcome is Outcome.BROKEN:
        raise ModelCallError(f"its reply stopped before the end{why}", verdict)
    if verdict.outcome is Outcome.CUT:
        spend(len(text) * STEPS_A_CHARACTER)
        reasoning = ReasoningFilter(request.model.starts_in_reasoning)
        reasoning.is_cut_short = True
        if not (reasoning.feed(text, last=True)[0].strip() or request.has_earlier_words):
            raise ModelCallError(f"its reply was cut before it said anything{why}", verdict)
        return completion(truncated=True)  # with no half call
    calls = reader.tools.calls
    if not (text.strip() or calls or request.may_be_empty):
        raise ModelCallError("its reply was empty", outcomes.BAD_SAMPLE)
    return completion(truncated=False, tool_calls=calls, extras=reader.tools.extras)
