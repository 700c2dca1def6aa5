"""An open engine's documents and searches, and the chores that keep their index up to date."""

import asyncio
import os
from collections.abc import Iterable

from nextspeaker.authoring.config.schema import Config
from nextspeaker.base.background import Background, wait_at_most
from nextspeaker.base.log import logger
from nextspeaker.conversation.decision import Decision
from nextspeaker.errors import EmbeddingsUnavailableError, RefusedError
from nextspeaker.knowledge.folders import Folders
from nextspeaker.knowledge.library import Library
from nextspeaker.knowledge.searcher import Collections, Searcher
from nextspeaker.knowledge.vector_indexer import VectorIndexer
from nextspeaker.knowledge.word_indexer import FindRoom, WordIndexer
from nextspeaker.plan.plan import Plan
from nextspeaker.search.embedder import Embedder
from nextspeaker.search.index import Index, Messages

_GATHER_SECONDS = 1  # a batch of messages costs far less than the same ones singly
_LOOK_SECONDS = 10  # for what other processes have stored
_OUTAGE_SECONDS = 30


class KnowledgeBase:
    def __init__(
        self, index: Index, embedder: Embedder | None, find_room: FindRoom, config: Config
    ) -> None:
        self._index = index
        self._has_messages, self._has_entries = asyncio.Event(), asyncio.Event()
        messages = bool(config.embeddings and config.embeddings.messages)
        self._vectors = (
            VectorIndexer(index, embedder, embeds_messages=messages) if embedder else None
        )
        self._drops_other_models = self._drops_gone_folders = False
        self._unread_folders: list[str] = []
        self._chores = Background()
        self.words = WordIndexer(index, find_room)
        self.library = Library(index, self._has_entries.set)
        self.folders = Folders(index, self.library, config.input_limits)
        self.searcher = Searcher(index, self.words, self._vectors)

    async def open(self) -> None:
        if self._vectors:
            await self._index.prepare_for_vectors()

    def start_indexing(self, graphs: Iterable[tuple[Plan, str]], *, is_server: bool) -> None:
        """Ahead of the searches, which would otherwise do it themselves. Each graph has its folder.

        Only a server drops what it has no use for, so that a trial beside it is harmless.
        """
        self._unread_folders = [
            os.path.join(folder, path) for plan, folder in graphs for path in plan.folders.values()
        ]
        self._drops_other_models = self._drops_gone_folders = is_server
        self._chores.repeat(self._index_words)
        if self._vectors:
            self._chores.repeat(self._index_meanings)

    def on_commit(self, decision: Decision) -> None:
        self._has_messages.set()

    async def close(self) -> None:
        await self._chores.stop()
        if self._vectors:
            await self._vectors.close()

    async def collections(
        self, tenant: str, names: Iterable[str], plan: Plan | None = None, folder: str = ""
    ) -> Collections:
        """Those that have a document. The plan, which lies in `folder`, says which are folders."""
        paths = plan.folders if plan else {}
        found = {
            name: await self.folders.up_to_date(os.path.join(folder, paths[name]))
            if name in paths
            else await self.library.collection(tenant, name)
            for name in names
        }
        return {name: collection for name, collection in found.items() if collection}

    async def _index_words(self) -> None:
        while self._unread_folders:
            try:
                await self.folders.up_to_date(self._unread_folders[-1])
            except RefusedError as error:
                logger().warning("cannot index a folder", cause=str(error))
            self._unread_folders.pop()
        await asyncio.sleep(_GATHER_SECONDS)
        if self._drops_gone_folders:
            await self.folders.drop_those_gone()
            self._drops_gone_folders = False
        self._has_messages.clear()
        await self.words.catch_up(Messages())
        self._has_entries.set()
        await wait_at_most(_LOOK_SECONDS, self._has_messages)

    async def _index_meanings(self) -> None:
        assert self._vectors is not None
        await self._has_entries.wait()
        self._has_entries.clear()
        try:
            await self._vectors.catch_up()
            if self._drops_other_models:
                await self._vectors.drop_other_models()
                self._drops_other_models = False
        except EmbeddingsUnavailableError as error:
            logger().error("embeddings unavailable", cause=str(error))
            await asyncio.sleep(_OUTAGE_SECONDS)
