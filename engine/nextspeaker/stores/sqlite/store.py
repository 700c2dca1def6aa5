"""The SQLite store: one thread that writes, and one that reads."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import Self

from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.stores.records import Change, ConversationQuery, EventQuery, Listed, PinnedGraph
from nextspeaker.stores.sqlite import database
from nextspeaker.stores.sqlite import statements as sql
from nextspeaker.stores.sqlite.worker import Worker
from nextspeaker.views import Participant


class SqliteStore:
    """Every method raises UnavailableError if the database fails."""

    def __init__(self, writer: Worker, reader: Worker) -> None:
        self._writer = writer
        self._reader = reader
        self._data_version = 0

    @classmethod
    async def open(cls, path: str) -> Self:
        writer = Worker(await asyncio.to_thread(database.open_store, path))
        store = cls(
            writer, writer if path == database.IN_MEMORY else Worker(database.connect(path))
        )
        await store.changed_elsewhere()
        return store

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def append(self, changes: Sequence[Change]) -> None:
        """Store all of the changes durably, or raise ConflictError and store none."""
        await self._writer.submit(lambda db: sql.append(db, changes), writes=True)

    async def delete(self, address: Address) -> list[Address]:
        """Remove a conversation and all that descend from it, and say which those were."""
        return await self._writer.submit(lambda db: sql.delete(db, address), writes=True)

    async def load(self, address: Address) -> State | None:
        return await self._reader.submit(lambda db: sql.load(db, address))

    async def read(self, address: Address, query: EventQuery) -> list[Event]:
        return await self._reader.submit(lambda db: sql.read(db, address, query))

    async def participants(self, address: Address) -> list[Participant]:
        return await self._reader.submit(lambda db: sql.participants(db, address))

    async def request_seq(self, address: Address, request_id: str) -> int | None:
        """The first event that this request stored, if it has been seen before."""
        return await self._reader.submit(lambda db: sql.request_seq(db, address, request_id))

    async def list_conversations(self, tenant: str, query: ConversationQuery) -> list[Listed]:
        return await self._reader.submit(lambda db: sql.list_conversations(db, tenant, query))

    async def count_conversations(self, tenant: str, graph: str) -> int:
        return await self._reader.submit(lambda db: sql.count_conversations(db, tenant, graph))

    async def running(self) -> list[State]:
        return await self._reader.submit(sql.running)

    async def take_due(
        self, now: datetime, owner: str, *, anyones: bool, limit: int
    ) -> list[State]:
        """Conversations that need an engine now. No other engine is given the same ones."""
        only = None if anyones else owner
        if keys := await self._reader.submit(lambda db: sql.due(db, now, only, limit)):
            return await self._writer.submit(lambda db: sql.take(db, keys, now, owner), writes=True)
        return []

    async def own(self, address: Address, owner: str) -> None:
        await self._writer.submit(lambda db: sql.own(db, address, owner), writes=True)

    async def changed_elsewhere(self) -> bool:
        """Whether another process has written since the last call."""
        before, self._data_version = self._data_version, await self._writer.submit(sql.data_version)
        return before != self._data_version

    async def pin_graph(self, tenant: str, graph: PinnedGraph, name: str | None = None) -> None:
        """Keep this version, and with a `name`, make it the one that the name stands for."""
        await self._writer.submit(lambda db: sql.pin_graph(db, tenant, graph, name), writes=True)

    async def pinned_graph(self, tenant: str, version: str) -> PinnedGraph | None:
        return await self._reader.submit(lambda db: sql.pinned_graph(db, tenant, version))

    async def graph_names(self, tenant: str, name: str | None = None) -> dict[str, str]:
        """The version that each name, or just `name`, stands for."""
        return await self._reader.submit(lambda db: sql.graph_names(db, tenant, name))
