"""An embedding model on an OpenAI-compatible server."""

import asyncio
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nextspeaker.base.text import quoted, well_formed
from nextspeaker.errors import EmbeddingsUnavailableError, RefusedError
from nextspeaker.plan.plan import DEFAULT_PROVIDER
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.directory import Endpoint, Providers
from nextspeaker.providers.outcomes import Outcome

if TYPE_CHECKING:
    from nextspeaker.providers.embedding_client import EmbeddingClient

_BATCH_TEXTS = 32
_MOST_CHARACTERS = 8192
_FEWEST_CHARACTERS = 32  # no model refuses so few for their length
_BAD_REQUEST = (400, 422, 500)  # some servers answer 500 to a text that they cannot take
_HARMLESS_TEXT = "hello"


class ServedEmbeddings:
    def __init__(self, providers: Providers, provider: str, model: str) -> None:
        self._providers = providers
        self._provider = provider or DEFAULT_PROVIDER
        self._model = model
        self._client: EmbeddingClient | None = None
        self._is_closed = False

    async def name(self) -> str:
        """Without the server's address, which replicas may know by different names."""
        self._endpoint()
        return f"served/{self._provider}/{self._model}"

    async def embed(self, texts: Sequence[str], *, are_queries: bool = False) -> list[bytes]:
        """The API has no way to tell a query from a passage."""
        cut = (well_formed(text[:_MOST_CHARACTERS]) for text in texts)
        # OpenAI refuses a whole request that has an empty text.
        sendable = [(index, text) for index, text in enumerate(cut) if text.strip()]
        vectors = [b""] * len(texts)
        for start in range(0, len(sendable), _BATCH_TEXTS):
            batch = dict(sendable[start : start + _BATCH_TEXTS])
            try:
                made = await self._embed_what_fits(list(batch.values()))
            except ModelCallError as error:
                raise self._failure(str(error)) from None
            for index, vector in zip(batch, made, strict=True):
                vectors[index] = vector
        if len({len(it) for it in vectors if it}) > 1:
            raise self._failure("its vectors differ in length")
        return vectors

    async def close(self) -> None:
        self._is_closed = True
        if self._client:
            await self._client.close()

    async def _embed_what_fits(self, texts: list[str]) -> list[bytes]:
        client = await self._connected()
        try:
            return await client.embed(texts)
        except ModelCallError as error:
            if error.outcome is not Outcome.TOO_LARGE:
                if error.status not in _BAD_REQUEST or (error.outage and error.status != 500):
                    raise
                # Servers have many words for "too long". This raises if the texts are not at fault.
                await client.embed([_HARMLESS_TEXT])
        if middle := len(texts) // 2:
            first_half = await self._embed_what_fits(texts[:middle])
            return first_half + await self._embed_what_fits(texts[middle:])
        text = texts[0].strip()
        if len(text) <= _FEWEST_CHARACTERS:
            return [b""]
        return await self._embed_what_fits([text[: len(text) * 2 // 3]])

    async def _connected(self) -> "EmbeddingClient":
        if self._client is None:
            endpoint = self._endpoint()
            # Importing openai takes about a second: only when needed, and not on the event loop.
            name = "nextspeaker.providers.embedding_client"
            module = await asyncio.to_thread(importlib.import_module, name)
            if self._client is None and not self._is_closed:
                is_default = self._provider == DEFAULT_PROVIDER
                self._client = module.EmbeddingClient(endpoint, self._model, is_default=is_default)
        if self._client is None or self._is_closed:
            raise self._failure("it is closed")
        return self._client

    def _endpoint(self) -> Endpoint:
        try:
            return self._providers.endpoint(self._provider, self._model)
        except RefusedError as error:
            raise self._failure(str(error)) from None

    def _failure(self, cause: str) -> EmbeddingsUnavailableError:
        model = f"the embedding model {quoted(self._model)}"
        return EmbeddingsUnavailableError(f"cannot use {model}: {cause}")
