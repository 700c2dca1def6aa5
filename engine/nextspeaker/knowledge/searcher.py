"""A search, from its query to the best entries. Passages and messages are found in the same way."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping

from msgspec.structs import replace

from nextspeaker.conversation.passages import Passage
from nextspeaker.conversation.views import MessageHit
from nextspeaker.knowledge.vector_indexer import VectorIndexer
from nextspeaker.knowledge.word_indexer import WordIndexer
from nextspeaker.search import ranking
from nextspeaker.search.index import (
    Collection,
    Index,
    Messages,
    Passages,
    Probe,
    Scope,
    Statistics,
)
from nextspeaker.search.terms import query_terms, repeated, within_reach

Collections = Mapping[str, Collection]  # by the names that the caller knows them by

_ATTEMPTS = 3


class Searcher:
    def __init__(self, index: Index, words: WordIndexer, vectors: VectorIndexer | None) -> None:
        self._index = index
        self._words = words
        self._vectors = vectors

    async def passages(
        self, find: Callable[[], Awaitable[Collections]], query: str, top_k: int
    ) -> list[Passage]:
        """If a document is replaced during the search, it starts again, so as not to miss it."""
        for _ in range(_ATTEMPTS):
            if not (collections := await find()):
                return []
            names = {it.name: name for name, it in collections.items()}
            scope = Passages(tuple(dict.fromkeys(collections.values())))
            ranked, is_whole = await self._ranked(scope, query, ranking.FOR_PASSAGES.for_top(top_k))
            best = {entry.key: score for score, entry, _ in ranked[:top_k]}
            found = await self._index.passages(list(best))
            if is_whole and len(found) == len(best):
                break
        return [
            replace(found[key], score=score, collection=names[found[key].collection])
            for key, score in best.items()
            if key in found
        ]

    async def messages(
        self, scope: Messages, query: str, *, with_neighbours: bool = False
    ) -> AsyncGenerator[MessageHit, None]:
        """Best first. Each is read only when it is asked for, and nothing in it is hidden yet.

        `with_neighbours` adds those that only stand beside a match, such as a question's answer.
        """
        await self._words.catch_up(scope)
        for score, entry, is_match in (await self._ranked(scope, query, ranking.FOR_MESSAGES))[0]:
            if not (is_match or with_neighbours):
                continue
            if hit := await self.message(scope, entry.conversation_id, entry.seq):
                yield replace(hit, score=score)

    async def message(self, scope: Messages, conversation_id: str, seq: int) -> MessageHit | None:
        event = await self._index.message(scope, conversation_id, seq)
        if not (event and event.message):
            return None
        return MessageHit(
            conversation_id=conversation_id, seq=seq, message=event.message, time=event.time
        )

    async def _ranked(
        self, scope: Scope, query: str, method: ranking.Method
    ) -> tuple[list[ranking.Ranked], bool]:
        """Best first, and whether every entry that was shortlisted is still there."""
        if not (query := within_reach(query)):
            return [], True
        (statistics, by_words), (probe, by_meaning) = await asyncio.gather(
            self._by_words(scope, query, method.by_words),
            self._by_meaning(scope, query, method.by_meaning),
        )
        if not (keys := {*by_words, *by_meaning}):
            return [], True
        candidates = await self._index.candidates(scope, list(keys), probe)
        ranked = await asyncio.to_thread(ranking.ranked, candidates, statistics, method)
        return ranked, keys <= {entry.key for entry in candidates}

    async def _by_words(self, scope: Scope, query: str, count: int) -> tuple[Statistics, list[int]]:
        statistics = await self._index.statistics(scope, query_terms(query))
        rare, common = ranking.rare_and_common(statistics)
        if not rare:
            return statistics, []
        repeats = list(map(repeated, rare)) if isinstance(scope, Passages) else []
        holders = await self._index.holders(scope, rare + repeats, ranking.MOST_HOLDERS)
        if common:
            holders |= await self._index.holders(scope, common, ranking.MOST_HOLDERS, among=rare)
        return statistics, ranking.shortlist(statistics, holders, count)

    async def _by_meaning(
        self, scope: Scope, query: str, count: int
    ) -> tuple[Probe | None, list[int]]:
        if not self._vectors:
            return None, []
        await self._vectors.catch_up(scope)
        probe = await self._vectors.probe(query)
        return probe, await self._index.nearest(scope, probe, count) if probe else []
