"""A search, from its query to the best entries. Passages and messages are found in the same way."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from nextspeaker.base.background import cancel_all
from nextspeaker.conversation.passages import Passage
from nextspeaker.conversation.views import MessageHit
from nextspeaker.knowledge.vector_indexer import VectorIndexer
from nextspeaker.knowledge.word_indexer import WordIndexer
from nextspeaker.search import ranking
from nextspeaker.search.index import Collection, Index, Messages, Passages, Scope, Statistics
from nextspeaker.search.terms import query_terms, repeated, within_reach

Collections = Mapping[str, Collection]  # by the names that the caller knows them by

_ATTEMPTS = 3


class _Ranking(NamedTuple):
    best_first: list[ranking.Ranked]
    is_whole: bool = True  # no entry was deleted after it had been shortlisted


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
            found, is_whole = await self._passages(await find(), query, top_k)
            if is_whole:
                break
        return found

    async def messages(
        self, scope: Messages, query: str, *, with_neighbours: bool = False
    ) -> AsyncGenerator[MessageHit, None]:
        """Best first. Each is read only when it is asked for, and nothing in it is hidden yet.

        `with_neighbours` adds those that only stand beside a match, such as a question's answer.
        """
        await self._words.catch_up(scope)
        ranked = await self._ranked(scope, query, ranking.FOR_MESSAGES)
        for score, entry, is_match in ranked.best_first:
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

    async def _passages(
        self, collections: Collections, query: str, top_k: int
    ) -> tuple[list[Passage], bool]:
        if not collections:
            return [], True
        names = {it.name: name for name, it in collections.items()}
        scope = Passages(tuple(dict.fromkeys(collections.values())))
        ranked = await self._ranked(scope, query, ranking.FOR_PASSAGES.for_top(top_k))
        scores = {it.entry.key: it.score for it in ranked.best_first[:top_k]}
        stored = await self._index.passages(list(scores))
        found = [
            replace(stored[key], score=score, collection=names[stored[key].collection])
            for key, score in scores.items()
            if key in stored
        ]
        return found, ranked.is_whole and len(found) == len(scores)

    async def _ranked(self, scope: Scope, query: str, method: ranking.Method) -> _Ranking:
        if not (query := within_reach(query)):
            return _Ranking([])
        by_words = asyncio.create_task(self._by_words(scope, query, method.by_words))
        try:
            probe = await self._vectors.probe(scope, query) if self._vectors else None
            nearest = await self._index.nearest(scope, probe, method.by_meaning) if probe else []
            statistics, shortlist = await by_words
        except BaseException:
            await cancel_all(by_words)
            raise
        if not (keys := {*shortlist, *nearest}):
            return _Ranking([])
        candidates = await self._index.candidates(scope, list(keys), probe)
        ranked = await asyncio.to_thread(ranking.ranked, candidates, statistics, method)
        return _Ranking(ranked, keys <= {entry.key for entry in candidates})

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
