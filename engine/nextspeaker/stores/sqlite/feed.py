"""The feed in SQLite. There is one writer, so an item gets its position as it is written."""

from collections.abc import Collection, Mapping
from datetime import datetime
from sqlite3 import Connection
from typing import Any

from nextspeaker.conversation.state import Address
from nextspeaker.stores.codec import as_json, to_microseconds
from nextspeaker.stores.conditions import Dialect
from nextspeaker.stores.sql_feed import Rows, SqlFeed
from nextspeaker.stores.sqlite.worker import Worker


class SqliteFeed(SqlFeed):
    def __init__(self, dialect: Dialect, reader: Worker, writer: Worker) -> None:
        self.dialect = dialect
        self._reader = reader
        self._writer = writer

    async def read(self, sql: str, **values: Any) -> Rows:
        return await self._reader.submit(lambda db: db.execute(sql, values).fetchall())

    async def write(self, sql: str, **values: Any) -> Rows:
        return await self._writer.submit(lambda db: db.execute(sql, values).fetchall(), writes=True)

    async def give_positions(self, tenants: Collection[str] | None) -> None:
        """Each has one already."""


def add_item(
    db: Connection,
    address: Address,
    seq: int,
    graph: str,
    labels: Mapping[str, str],
    time: datetime,
    change: str,
) -> None:
    written = as_json(labels) if labels else None
    db.execute(
        "INSERT INTO feed VALUES"
        " (?, 1 + coalesce((SELECT last FROM feed_heads WHERE tenant = ?), 0), ?, ?, ?, ?, ?, ?)",
        (address.tenant, *address, seq, graph, written, to_microseconds(time), change),
    )


def blank_labels(db: Connection, address: Address) -> None:
    db.execute(
        "UPDATE feed INDEXED BY labelled_items SET labels = NULL"
        " WHERE tenant = ? AND conversation_id = ? AND labels IS NOT NULL",
        address,
    )
