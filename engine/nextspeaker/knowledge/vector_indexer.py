"""Giving each passage and message a vector from the present model.

What is left to do is whatever has no such vector. So a crash loses one batch at most, and a change
of model needs no other notice.
"""

import asyncio
from dataclasses import dataclass, field

from nextspeaker.errors import EmbeddingsUnavailableError
from nextspeaker.search.embedder import Embedder
from nextspeaker.search.index import Collection, Index, Messages, Passages, Probe, Scope

_BATCH = 32
_SAMPLE = "hello"


@dataclass
class _Model:
    """A model as it is now, and how far this process has got with it."""

    name: str
    vector_bytes: int
    done: dict[int, tuple[int, int]] = field(default_factory=dict)  # by collection: revision, key
    last_passage: int = 0
    last_message: int = 0


class VectorIndexer:
    def __init__(self, index: Index, embedder: Embedder, *, embeds_messages: bool) -> None:
        self._index = index
        self._embedder = embedder
        self._embeds_messages = embeds_messages
        self._known: _Model | None = None
        self._under_way: dict[tuple[type[Scope], int], asyncio.Event] = {}  # by entry

    async def probe(self, scope: Scope, query: str) -> Probe | None:
        """Once the whole scope has vectors. None if it is to be searched by words alone."""
        if isinstance(scope, Messages) and not self._embeds_messages:
            return None
        [vector] = await self._embedder.embed([query], are_queries=True)
        if not vector:
            return None
        model = await self._model(len(vector))
        if isinstance(scope, Messages):
            # From the start, since PostgreSQL may commit a message's key after a later one.
            await self._embed_after(model, scope, 0)
        else:
            for collection in scope.collections or ():
                await self._catch_up_on(model, collection)
        return Probe(model.name, vector)

    async def catch_up(self) -> None:
        """On every tenant's entries."""
        model = await self._present_model()
        model.last_passage = await self._embed_after(model, Passages(), model.last_passage)
        if self._embeds_messages:
            model.last_message = await self._embed_after(model, Messages(), model.last_message)

    async def drop_other_models(self) -> None:
        await self._index.drop_other_vectors((await self._present_model()).name)

    async def close(self) -> None:
        await self._embedder.close()

    async def _present_model(self) -> _Model:
        return self._known or await self._model(len((await self._embedder.embed([_SAMPLE]))[0]))

    async def _model(self, vector_bytes: int) -> _Model:
        """A server may put another model behind the same name, which shows if its size differs."""
        name = f"{await self._embedder.name()}/{vector_bytes // 4}"
        if not (self._known and self._known.name == name):
            self._known = _Model(name, vector_bytes)
        return self._known

    async def _catch_up_on(self, model: _Model, collection: Collection) -> None:
        revision, last_key = model.done.get(collection.key, (-1, 0))
        if revision < collection.revision:
            last_key = await self._embed_after(model, Passages((collection,)), last_key)
            model.done[collection.key] = collection.revision, last_key

    async def _embed_after(self, model: _Model, scope: Scope, key: int) -> int:
        """Gives the key that it got to. It waits for another task only if they need one entry."""
        kind, under_way = type(scope), self._under_way
        while True:
            batch = await self._index.unembedded(scope, model.name, key, _BATCH)
            if other := next(filter(None, (under_way.get((kind, it)) for it in batch.texts)), None):
                await other.wait()
                continue
            if batch.texts:
                await self._embed(model, scope, batch.texts)
            if batch.is_all:
                return batch.through
            key = batch.through

    async def _embed(self, model: _Model, scope: Scope, texts: dict[int, tuple[str, str]]) -> None:
        finished, entries = asyncio.Event(), [(type(scope), key) for key in texts]
        self._under_way.update(dict.fromkeys(entries, finished))
        try:
            vectors = await self._embedder.embed([": ".join(it) for it in texts.values()])
            if any(len(it) not in (0, model.vector_bytes) for it in vectors):
                self._known = None
                raise EmbeddingsUnavailableError("the embedding model changed while it was in use")
            await self._index.add_vectors(scope, model.name, dict(zip(texts, vectors, strict=True)))
        finally:
            for entry in entries:
                del self._under_way[entry]
            finished.set()
