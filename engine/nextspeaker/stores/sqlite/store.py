"""The SQLite store: a thread each for writes, quick reads, lists and searches."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from sqlite3 import Connection
from typing import Self, TypeVar

from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.views import Participant
from nextspeaker.stores.coordination import Coordinator, Driver, Ownership
from nextspeaker.stores.records import (
    ApiKey,
    Census,
    Change,
    ConversationQuery,
    EventQuery,
    Listed,
    StoredGraph,
    StoredRequest,
)
from nextspeaker.stores.snapshots import restore, restore_if_readable
from nextspeaker.stores.sqlite import database
from nextspeaker.stores.sqlite import statements as sql
from nextspeaker.stores.sqlite.coordinator import SqliteCoordinator
from nextspeaker.stores.sqlite.eraser import Eraser
from nextspeaker.stores.sqlite.feed import SqliteFeed
from nextspeaker.stores.sqlite.index import SqliteIndex
from nextspeaker.stores.sqlite.worker import SharedReader, Worker
from nextspeaker.stores.sqlite.write_ahead_log import WriteAheadLog

_Result = TypeVar("_Result")


class SqliteStore:
    poll_seconds = 0.2

    def __init__(self, path: str, db: Connection) -> None:
        self._path = path
        self._log = log = None if path == database.IN_MEMORY else WriteAheadLog(db)
        self._writer = Worker(db, log.keep_short if log else None)
        self._reader = Worker(database.connect(path)) if log else self._writer
        self._lister = SharedReader(Worker(database.connect(path)) if log else self._writer)
        self._searcher = SharedReader(Worker(database.connect(path)) if log else self._writer)
        self._eraser = Eraser(self._writer, log)
        self.index = SqliteIndex(self._searcher, self._writer, self._eraser.schedule)
        self.feed = SqliteFeed(sql.DIALECT, self._reader, self._writer)
        self._data_version = 0

    @classmethod
    async def open(cls, path: str) -> Self:
        return cls(path, await asyncio.to_thread(database.open_database, path))

    async def close(self) -> None:
        await self._reader.close()
        await self._lister.close()
        await self._searcher.close()
        await self._eraser.close()
        await self._writer.close()
        if self._log:
            await asyncio.to_thread(self._log.close)

    async def ping(self) -> None:
        failing = self._writer.last_write_failed
        await self._writer.submit(sql.touch if failing else sql.data_version, writes=failing)

    async def join(self, ownership: Ownership, driver: Driver) -> Coordinator:
        await (coordinator := SqliteCoordinator(self, self._writer, ownership)).start(
            self._path, driver
        )
        if ownership.recovers:  # the last server may have died between a delete and its erasure
            self._eraser.schedule()
        return coordinator

    async def append(self, changes: Sequence[Change]) -> None:
        await self._writer.submit(lambda db: sql.append(db, changes), writes=True)

    async def delete(self, address: Address, now: datetime) -> list[Address]:
        return await self._delete(lambda db: sql.delete(db, address, now))

    async def erase_deleted(self, *, thoroughly: bool = False) -> None:
        await self._eraser.erase(thoroughly=thoroughly)

    async def load(self, address: Address) -> State | None:
        snapshot = await self._reader.submit(lambda db: sql.load(db, address))
        return await restore(self, snapshot) if snapshot else None

    async def replace_snapshot(self, state: State, old: bytes | str) -> None:
        await self._writer.submit(lambda db: sql.replace_snapshot(db, state, old), writes=True)

    async def read(self, address: Address, query: EventQuery) -> list[Event]:
        return await self._reader.submit(lambda db: sql.read(db, address, query))

    async def file(self, owner: Address, attachment_id: str, start: int, most: int) -> bytes | None:
        return await self._reader.submit(
            lambda db: sql.read_file(db, owner, attachment_id, start, most)
        )

    async def participants(self, address: Address) -> list[Participant]:
        return await self._reader.submit(lambda db: sql.participants(db, address))

    async def request_seq(self, address: Address, request_key: str) -> int | None:
        return await self._reader.submit(lambda db: sql.request_seq(db, address, request_key))

    async def last_requests(self, address: Address, prefix: str, count: int) -> list[StoredRequest]:
        return await self._reader.submit(lambda db: sql.last_requests(db, address, prefix, count))

    async def list_conversations(self, tenant: str, query: ConversationQuery) -> list[Listed]:
        reader = self._searcher if query.terms else self._lister
        rows = await reader.submit(lambda db: sql.list_conversations(db, tenant, query))
        return [
            Listed((time, name), await restore_if_readable(self, snapshot), participants)
            for time, name, snapshot, participants in rows
        ]

    async def count_conversations(self, tenant: str, query: ConversationQuery) -> int:
        return await self._searcher.submit(lambda db: sql.count_conversations(db, tenant, query))

    async def busiest_seats(self, tenant: str, limit: int) -> dict[str, int]:
        return await self._searcher.submit(lambda db: sql.busiest_seats(db, tenant, limit))

    async def tenants_due(self, now: datetime) -> list[str]:
        return await self._reader.submit(lambda db: sql.tenants_due(db, now))

    async def take_due(
        self, now: datetime, ownership: Ownership, limit: int, tenant: str | None = None
    ) -> list[State]:
        only = None if ownership.recovers else ownership.owner
        keys = await self._reader.submit(lambda db: sql.due(db, now, only, limit, tenant))
        if not keys:
            return []
        taken = await self._writer.submit(
            lambda db: sql.take(db, keys, now, ownership.owner), writes=True
        )
        return [state for it in taken if (state := await restore_if_readable(self, it))]

    async def ended_before(self, time: datetime, limit: int) -> list[Address]:
        return await self._reader.submit(lambda db: sql.ended_before(db, time, limit))

    async def last_seqs(self, addresses: Collection[Address]) -> dict[Address, int] | None:
        if (version := await self._writer.submit(sql.data_version)) == self._data_version:
            return None
        last_seqs = await self._reader.submit(lambda db: sql.last_seqs(db, addresses))
        self._data_version = version
        return last_seqs

    async def store_graph(self, tenant: str, graph: StoredGraph, name: str | None = None) -> None:
        await self._writer.submit(lambda db: sql.store_graph(db, tenant, graph, name), writes=True)

    async def stored_graph(self, tenant: str, version: str) -> StoredGraph | None:
        return await self._reader.submit(lambda db: sql.stored_graph(db, tenant, version))

    async def graph_names(self, tenant: str, name: str | None = None) -> dict[str, str]:
        return await self._reader.submit(lambda db: sql.graph_names(db, tenant, name))

    async def count_running(self, tenant: str) -> int:
        return await self._reader.submit(lambda db: sql.count_running(db, tenant))

    async def census(self, now: datetime) -> Census:
        return await self._searcher.submit(lambda db: sql.census(db, now))

    async def add_key(self, key: ApiKey) -> None:
        await self._writer.submit(lambda db: sql.add_key(db, key), writes=True)

    async def keys(self, key_id: str | None = None) -> list[ApiKey]:
        return await self._reader.submit(lambda db: sql.keys(db, key_id))

    async def remove_key(self, key_id: str) -> bool:
        return await self._delete(lambda db: sql.remove_key(db, key_id))

    async def _delete(self, work: Callable[[Connection], _Result]) -> _Result:
        try:
            return await self._writer.submit(work, writes=True)
        finally:  # a caller that gives up does not stop the delete
            self._eraser.schedule()
