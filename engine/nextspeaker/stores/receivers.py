"""How far each receiver of webhooks has got in the feed, and which engine is sending to it."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from nextspeaker.stores.codec import as_json
from nextspeaker.stores.sql_feed import Rows, SqlFeed, past_the_feed

_COLUMNS = "tenant, name, changes, position, pending, rewinds, error, error_time"
_THIS_ONE = "tenant = :tenant AND name = :name"


class Receiver(NamedTuple):
    """It has had every item of its `changes` up to `position`, but for those in `pending`."""

    tenant: str
    name: str
    changes: tuple[str, ...]
    position: int
    pending: tuple[int, ...]
    rewinds: int  # how often it has been set back, so that a sender cannot undo that
    error: str  # the last one, however long ago
    error_time: datetime | None

    @property
    def delivered_through(self) -> int:
        return self.pending[0] - 1 if self.pending else self.position


class Receivers:
    """One engine at a time, the `sender`, holds a receiver's lease, and renews it as it works."""

    def __init__(self, feed: SqlFeed) -> None:
        self._feed = feed

    async def enrol(self, tenant: str, name: str, changes: Collection[str]) -> None:
        """A new one starts at the end of the feed."""
        await self._feed.write(
            "INSERT INTO receivers (tenant, name, changes, position)"
            " VALUES (:tenant, :name, :changes, :position)"
            " ON CONFLICT (tenant, name) DO UPDATE SET changes = excluded.changes",
            tenant=tenant,
            name=name,
            changes=as_json(list(changes)),
            position=(await self._feed.extent(tenant)).last,
        )

    async def all(self) -> list[Receiver]:
        sql = f"SELECT {_COLUMNS} FROM receivers ORDER BY tenant, name"
        return self._decoded(await self._feed.read(sql))

    async def lease(
        self, tenant: str, name: str, sender: str, now: datetime, until: datetime
    ) -> Receiver | None:
        """None while another engine has it."""
        rows = await self._feed.write(
            f"UPDATE receivers SET sender = :sender, lease_end = :until WHERE {_THIS_ONE}"
            " AND (sender = :sender OR lease_end IS NULL OR lease_end < :now)"
            f" RETURNING {_COLUMNS}",
            tenant=tenant,
            name=name,
            sender=sender,
            now=self._stored(now),
            until=self._stored(until),
        )
        return next(iter(self._decoded(rows)), None)

    async def save(self, receiver: Receiver, sender: str, until: datetime | None) -> bool:
        """Store its progress, and renew the lease or, with None, give it up.

        False if another engine has taken it over, or it has been set back.
        """
        rows = await self._feed.write(
            "UPDATE receivers SET position = :position, pending = :pending, error = :error,"
            " error_time = :error_time, lease_end = :until"
            f" WHERE {_THIS_ONE} AND sender = :sender AND rewinds = :rewinds RETURNING name",
            **receiver._asdict()
            | {
                "pending": as_json(receiver.pending),
                "error_time": self._stored(receiver.error_time),
            },
            sender=sender,
            until=self._stored(until),
        )
        return bool(rows)

    async def rewind(self, receiver: Receiver, position: int) -> int:
        """Have all that is kept after the position sent again, and say how many changes that is.

        It never skips what is still owed.
        """
        dropped, last = await self._feed.extent(receiver.tenant)
        if position > last:
            raise past_the_feed()
        await self._feed.write(
            "UPDATE receivers SET rewinds = rewinds + 1,"
            " position = CASE WHEN position < :position THEN position ELSE :position END"
            f" WHERE {_THIS_ONE}",
            tenant=receiver.tenant,
            name=receiver.name,
            position=max(position, dropped),
        )
        return await self._feed.count(receiver.tenant, position, receiver.changes)

    async def count_owed(self, receiver: Receiver) -> int:
        await self._feed.give_positions(receiver.tenant)
        unread = await self._feed.count(receiver.tenant, receiver.position, receiver.changes)
        return len(receiver.pending) + unread

    async def lag(self, receiver: Receiver, now: datetime) -> float:
        """The age in seconds of the oldest change that it has not had."""
        await self._feed.give_positions(receiver.tenant)
        after = receiver.delivered_through
        since = await self._feed.first_time(receiver.tenant, after, receiver.changes)
        return max((now - since).total_seconds(), 0) if since else 0

    def _stored(self, time: datetime | None) -> Any:
        return time and self._feed.dialect.stored_time(time)

    def _decoded(self, rows: Rows) -> list[Receiver]:
        return [
            Receiver(
                tenant,
                name,
                tuple(json.loads(changes)),
                position,
                tuple(it for it in json.loads(pending) if it <= position),  # it may be set back
                rewinds,
                error,
                error_time and self._feed.dialect.read_time(error_time),
            )
            for tenant, name, changes, position, pending, rewinds, error, error_time in rows
        ]
