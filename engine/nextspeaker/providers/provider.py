"""One model server: calls, their failures, and retries."""

import asyncio
import random
import sys
from collections import defaultdict
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
import msgspec
import openai

from nextspeaker.authoring.config.schema import ProviderConfig
from nextspeaker.base.log import logger
from nextspeaker.conversation.events import NO_USAGE, Usage
from nextspeaker.providers.calls import Completion, Listener, ModelCallError, ModelRequest
from nextspeaker.providers.dialect import Dialect
from nextspeaker.providers.failures import network_cause, refusal_in
from nextspeaker.providers.stream import StreamReader
from nextspeaker.providers.usage import priced, usage_of

_MAX_RETRY_DELAY = 60
_SURELY_CUT_TOKENS = 256
_SHORTEST_SECRET = 4
_NETWORK_ERRORS = (httpx2.HTTPError, aiohttp.ClientError, OSError)


class Provider:
    def __init__(
        self, config: ProviderConfig, base_url: str, api_key: str, *, is_default: bool
    ) -> None:
        self._config = config
        self._api_key = api_key
        self._host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._dialects: defaultdict[str, Dialect] = defaultdict(Dialect)
        self._slots = asyncio.Semaphore(config.max_concurrent or sys.maxsize)
        self._http = openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=15)
        )
        # The package's address, headers and HTTP client are used, but each request is put together
        # here: its own way takes a fifth of a turn's CPU, and cannot retry a stream that is cut.
        client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=api_key or "none",  # local servers need no key, but the client insists
            http_client=self._http,
        )
        base = client.base_url
        self._url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
        self._headers = _headers(client, is_default=is_default)
        timeout = httpx2.Timeout(config.read_timeout, connect=config.connect_timeout, pool=None)
        self._extensions = {"timeout": timeout.as_dict()}

    async def close(self) -> None:
        await self._http.aclose()

    async def complete(self, model: str, request: ModelRequest, listener: Listener) -> Completion:
        """Call until there is a whole reply or the retries run out. Every call is counted."""
        spent, failures, dialect = NO_USAGE, 0, self._dialects[model]
        while True:
            body = dialect.body(model, request)
            reader = StreamReader(request.max_reply_bytes, wants_tools=bool(request.tools))
            try:
                await self._call(body, reader, listener)
                completion = _completion(reader, request)
            except ModelCallError as error:
                spent += usage_of(reader, request)
                listener.restart()
                if error.status in (400, 422, 500) and dialect.adapt(body, error.body):
                    continue
                failures += 1
                await self._before_retry(error, failures, priced(spent, request.model))
            else:
                self._warn_if_cut(model, request, completion.usage)
                return replace(completion, usage=priced(spent + completion.usage, request.model))

    def _warn_if_cut(self, model: str, request: ModelRequest, usage: Usage) -> None:
        """Ollama cuts a long prompt without a word. Only its count gives that away."""
        ours, theirs, dialect = request.window_tokens, usage.input_tokens, self._dialects[model]
        if 0 < theirs < min(ours // 2, ours - _SURELY_CUT_TOKENS) and not dialect.seen_to_cut:
            dialect.seen_to_cut = True
            logger().warning(
                "the server may be cutting prompts; set the model's context_tokens",
                host=self._host,
                model=model,
                sent=ours,
                counted=theirs,
            )

    async def _before_retry(self, error: ModelCallError, failures: int, spent: Usage) -> None:
        backoff = self._config.retry_delay * 2 ** min(failures - 1, 16) * random.uniform(0.75, 1.25)
        logger().warning(
            "model call failed",
            host=self._host,
            status=error.status,
            # What a server says may quote the prompt, so only our own words are logged.
            cause="it reported an error" if error.body else str(error),
            tries=failures,
        )
        if (
            not error.retry
            or error.overflow
            or failures > self._config.retries
            or error.retry_after > _MAX_RETRY_DELAY
        ):
            tries = f" ({failures} tries)" if failures > 1 else ""
            error.args = (self._redacted(f"the model at {self._host} failed{tries}: {error}"),)
            error.usage = spent
            raise error from None
        await asyncio.sleep(max(error.retry_after, min(backoff, _MAX_RETRY_DELAY)))

    async def _call(self, body: dict[str, Any], reader: StreamReader, listener: Listener) -> None:
        try:
            async with self._slots, asyncio.timeout(self._config.call_timeout):
                await self._stream(body, reader, listener)
        except _NETWORK_ERRORS as error:
            # A connection that drops after the finish reason has cost us the usage at most.
            if not reader.finish_reason:
                raise ModelCallError(network_cause(error), retry=True, outage=True) from None
        if reader.finish_reason in (None, "error") and not reader.overflowed:
            raise ModelCallError("its reply stopped before the end", retry=True, outage=True)

    async def _stream(self, body: dict[str, Any], reader: StreamReader, listener: Listener) -> None:
        content = msgspec.json.encode(body)
        request = httpx2.Request(
            "POST", self._url, headers=self._headers, content=content, extensions=self._extensions
        )
        response = await self._http.send(request, stream=True)
        try:
            if not response.is_success:
                raise await refusal_in(response)
            async for data in response.aiter_bytes():
                is_first = not reader.first_text_time
                if text := reader.feed(data):
                    listener.write(text)
                    if is_first:  # watchers get it before we read on, even if the rest is here
                        await asyncio.sleep(0)
                if reader.overflowed:
                    logger().warning("reply cut off at input_limits.message_bytes")
                    return
            if text := reader.finish():
                listener.write(text)
        finally:
            await response.aclose()

    def _redacted(self, text: str) -> str:
        """Some servers quote the key that they refuse."""
        secret = len(self._api_key) >= _SHORTEST_SECRET
        return text.replace(self._api_key, "[key]") if secret else text


def _headers(client: openai.AsyncOpenAI, *, is_default: bool) -> httpx2.Headers:
    """The package adds some from OPENAI_* variables, which are no other server's business."""
    headers = httpx2.Headers({"authorization": f"Bearer {client.api_key}"})
    headers.update({"content-type": "application/json", "user-agent": client.user_agent})
    if is_default:
        headers.update({k: v for k, v in client.default_headers.items() if isinstance(v, str)})
    return headers


def _completion(reader: StreamReader, request: ModelRequest) -> Completion:
    calls = [] if reader.truncated else reader.tools.calls  # half a call must not be run
    if not (reader.text.strip() or calls or request.may_be_empty):
        why = f" (finish reason: {reader.finish_reason})" if reader.truncated else ""
        raise ModelCallError(f"its reply was empty{why}", retry=True, outage=False)
    usage = usage_of(reader, request)
    return Completion(
        reader.text, reader.truncated, usage, calls, reader.tools.extras, reader.first_text_time
    )
