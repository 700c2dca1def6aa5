"""One call for embeddings: its request, its retries, and the reading of its answer."""

import asyncio
import base64
import math
import random
import struct
from array import array
from typing import Literal
from urllib.parse import urlsplit

import aiohttp
import httpx2
import msgspec
import openai

# The package would import this on first use, which is on the event loop.
import openai.resources.embeddings

from nextspeaker.providers import outcomes
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.directory import Endpoint
from nextspeaker.providers.failures import network_cause, refusal_of
from nextspeaker.providers.outcomes import Outcome, Verdict
from nextspeaker.providers.traffic import LONGEST_WAIT, Traffic

_SHORTEST_SECRET = 4
_NETWORK_ERRORS = (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError)
_LLAMA_CPP_TOO_LONG = "too large to process"  # under HTTP 500, which would pass for an outage
_HEADERS_FOR_ANY_SERVER = ("accept", "content-type", "user-agent")


class _Embedding(msgspec.Struct):
    embedding: list[float] | str
    index: int = 0  # Gemini leaves out a zero


class _Answer(msgspec.Struct):
    data: list[_Embedding]


class EmbeddingClient:
    def __init__(self, endpoint: Endpoint, model: str, *, is_default: bool) -> None:
        self._config = config = endpoint.config
        self._api_key = endpoint.api_key
        self._host = urlsplit(endpoint.base_url).netloc.rpartition("@")[2]
        self._model = model
        self._format: Literal["float", "base64"] = "base64"
        self._traffic = Traffic(config)
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key=endpoint.api_key or "none",  # local servers need no key, but the client insists
            timeout=httpx2.Timeout(config.read_timeout, connect=config.connect_timeout, pool=None),
            max_retries=0,  # its own retries know nothing of `retry_delay`
            http_client=openai.DefaultAioHttpClient(follow_redirects=False),
        )
        self._headers = {} if is_default else _without_openai_settings(self._client)

    async def close(self) -> None:
        await self._client.close()

    async def embed(self, texts: list[str]) -> list[bytes]:
        """Raises ModelCallError once the retries have run out."""
        failures = 0
        while True:
            sent_format = self._format
            try:
                async with self._traffic.turn(self._model):
                    return _vectors_in(await self._call(texts), len(texts))
            except ModelCallError as error:
                names_format = "encoding_format" in error.words or "base64" in error.words
                if sent_format == "base64" and names_format:
                    self._format = "float"
                    continue
                failures += 1
                await self._before_retry(error, failures)

    async def _call(self, texts: list[str]) -> bytes:
        try:
            async with asyncio.timeout(self._config.call_timeout):
                response = await self._client.embeddings.with_raw_response.create(
                    model=self._model,
                    input=texts,
                    encoding_format=self._format,
                    extra_headers=self._headers,
                )
        except openai.APIStatusError as error:
            said = error.response
            refusal = refusal_of(said.status_code, said.reason_phrase, said.headers, said.content)
            if _LLAMA_CPP_TOO_LONG in refusal.words:
                raise ModelCallError(str(refusal), Verdict(Outcome.TOO_LARGE)) from None
            raise refusal from None
        except _NETWORK_ERRORS as error:
            raise ModelCallError(network_cause(error), outcomes.BUSY) from None
        return response.content

    async def _before_retry(self, error: ModelCallError, failures: int) -> None:
        if (
            error.outcome is not Outcome.BUSY
            or failures > self._config.retries
            or error.retry_after > LONGEST_WAIT
        ):
            message = f"the server at {self._host} failed: {error}"
            if len(self._api_key) >= _SHORTEST_SECRET:  # some servers quote a key that they refuse
                message = message.replace(self._api_key, "[key]")
            error.args = (message,)
            raise error from None
        backoff = self._config.retry_delay * 2 ** min(failures - 1, 16) * random.uniform(0.75, 1.25)
        await asyncio.sleep(max(error.retry_after, min(backoff, LONGEST_WAIT)))


def _without_openai_settings(client: openai.AsyncOpenAI) -> dict[str, str | openai.Omit]:
    """The package adds headers from OPENAI_* variables, which are no other server's business."""
    headers: dict[str, str | openai.Omit] = {
        name: openai.omit
        for name in client.default_headers
        if name.lower() not in (*_HEADERS_FOR_ANY_SERVER, "authorization")
    }
    return {**headers, "Authorization": f"Bearer {client.api_key}"}


def _vectors_in(body: bytes, count: int) -> list[bytes]:
    try:
        data = sorted(msgspec.json.decode(body, type=_Answer).data, key=lambda it: it.index)
        if len(data) != count:
            raise ValueError(f"it has {len(data)} vectors for {count} texts")
        if [it.index for it in data] not in (list(range(count)), [0] * count):
            raise ValueError("its indexes are not those of the texts")
        return [_unit(it.embedding) for it in data]
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise ModelCallError(f"its answer is malformed: {error}", outcomes.BAD_SAMPLE) from None


def _unit(embedding: list[float] | str) -> bytes:
    """Nothing for a vector of zeros, which has no direction."""
    if isinstance(embedding, str):
        data = base64.b64decode(embedding, validate=True)
        if len(data) % 4:
            raise ValueError("a vector is not of 32-bit floats")
        embedding = list(struct.unpack(f"<{len(data) // 4}f", data))
    length = math.hypot(*embedding)
    if not (embedding and math.isfinite(length)):
        raise ValueError("a vector is empty or not finite")
    return array("f", [it / length for it in embedding]).tobytes() if length else b""
