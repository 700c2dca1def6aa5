"""Giving each passage and message a vector from the present model.

What is left to do is whatever has no such vector. So a crash loses one batch at most, and a change
of model needs no other notice.
"""

import asyncio

from nextspeaker.search.embedder import Embedder
from nextspeaker.search.index import Collection, Index, Messages, Passages, Probe, Scope

_BATCH = 32


class VectorIndexer:
    def __init__(self, index: Index, embedder: Embedder) -> None:
        self._index = index
        self._embedder = embedder
        self._turns = asyncio.Lock()  # a batch at a time, so that no text is embedded twice
        self._done: dict[int, tuple[int, int]] = {}  # by collection: a revision, and its last key
        self._last_passage = self._last_message = 0

    async def probe(self, query: str) -> Probe | None:
        """None if the model refuses the query."""
        [vector] = await self._embedder.embed([query], are_queries=True)
        return Probe(await self._embedder.name(), vector) if vector else None

    async def catch_up(self, scope: Scope) -> None:
        if isinstance(scope, Messages):
            # From the start, since PostgreSQL may commit a message's key after a later one.
            await self._embed_after(scope, 0)
            return
        for collection in scope.collections or ():
            await self._catch_up_on(collection)

    async def catch_up_on_everything(self) -> None:
        self._last_passage = await self._embed_after(Passages(), self._last_passage)
        self._last_message = await self._embed_after(Messages(), self._last_message)

    async def drop_other_models(self) -> None:
        await self._index.drop_other_vectors(await self._embedder.name())

    async def close(self) -> None:
        await self._embedder.close()

    async def _catch_up_on(self, collection: Collection) -> None:
        revision, last_key = self._done.get(collection.key, (-1, 0))
        if revision < collection.revision:
            last_key = await self._embed_after(Passages((collection,)), last_key)
            self._done[collection.key] = collection.revision, last_key

    async def _embed_after(self, scope: Scope, key: int) -> int:
        """Gives the key that it got to. A scope with nothing to do waits for no other's batch."""
        model = await self._embedder.name()
        if not (first := await self._index.unembedded(scope, model, key, 1)).texts and first.is_all:
            return first.through
        while True:
            async with self._turns:
                batch = await self._index.unembedded(scope, model, key, _BATCH)
                if batch.texts:
                    vectors = await self._embedder.embed(list(map(_joined, batch.texts.values())))
                    by_key = dict(zip(batch.texts, vectors, strict=True))
                    await self._index.add_vectors(scope, model, by_key)
            if batch.is_all:
                return batch.through
            key = batch.through


def _joined(heading_and_text: tuple[str, str]) -> str:
    return ": ".join(heading_and_text)
