"""Reading and trimming the feed, in SQL that both databases take.

Each tenant's items have the positions 1, 2, 3 and so on, with no gap, and become visible in that
order. So a reader who has seen one position has missed nothing before it.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from nextspeaker.conversation.feed import FeedChange, FeedItem
from nextspeaker.errors import OutOfRangeError
from nextspeaker.stores.codec import as_json
from nextspeaker.stores.conditions import Dialect

Rows = list[tuple[Any, ...]]

_DROP_AT_ONCE = 5000
_OF_KINDS = "tenant = :tenant AND position > :after AND change IN (SELECT value FROM {})"

_decode_labels = msgspec.json.Decoder(dict[str, str]).decode


class Extent(NamedTuple):
    """The items that are kept are those after the position `dropped`, up to `last`."""

    dropped: int
    last: int


def past_the_feed() -> OutOfRangeError:
    message = "the cursor is past the end of this feed, so it came from another"
    return OutOfRangeError(message, "CURSOR_PAST_HEAD")


class SqlFeed(ABC):
    dialect: Dialect

    @abstractmethod
    async def read(self, sql: str, **values: Any) -> Rows: ...

    @abstractmethod
    async def write(self, sql: str, **values: Any) -> Rows: ...

    @abstractmethod
    async def give_positions(self, tenant: str | None) -> None:
        """To every change of this tenant, or of any, that is committed and has none yet."""

    async def extent(self, tenant: str) -> Extent:
        """It takes in every change that was committed before this call."""
        await self.give_positions(tenant)
        rows = await self.read(
            "SELECT coalesce((SELECT min(position) - 1 FROM feed WHERE tenant = :tenant), last),"
            " last FROM feed_heads WHERE tenant = :tenant",
            tenant=tenant,
        )
        return Extent(*rows[0]) if rows else Extent(0, 0)

    async def items(self, tenant: str, after: int, limit: int) -> list[FeedItem]:
        """An item's `cursor` is its position, as text."""
        rows = await self.read(
            "SELECT position, conversation_id, seq, graph, labels, time, change FROM feed"
            f" WHERE tenant = :tenant AND position > :after ORDER BY position LIMIT {limit:d}",
            tenant=tenant,
            after=after,
        )
        return [
            FeedItem(
                cursor=str(position),
                conversation_id=conversation_id,
                seq=seq,
                graph=graph,
                labels=_decode_labels(labels) if labels else {},
                time=self.dialect.read_time(time),
                change=FeedChange(change),
            )
            for position, conversation_id, seq, graph, labels, time, change in rows
        ]

    async def item(self, tenant: str, position: int) -> FeedItem | None:
        found = await self.items(tenant, position - 1, 1)
        return found[0] if found and int(found[0].cursor) == position else None

    async def count(self, tenant: str, after: int, changes: Collection[str]) -> int:
        return int((await self._of_kinds("count(*)", "", tenant, after, changes))[0][0])

    async def first_time(
        self, tenant: str, after: int, changes: Collection[str]
    ) -> datetime | None:
        rows = await self._of_kinds("time", "ORDER BY position LIMIT 1", tenant, after, changes)
        return self.dialect.read_time(rows[0][0]) if rows else None

    async def drop_before(self, time: datetime) -> None:
        """Only from the start of each tenant's feed, so that what is kept has no gap."""
        await self.give_positions(None)
        for (tenant,) in await self.read("SELECT tenant FROM feed_heads"):
            while through := await self._last_to_drop(tenant, time):
                await self.write(
                    "DELETE FROM feed WHERE tenant = :tenant AND position <= :through",
                    tenant=tenant,
                    through=through,
                )

    async def _last_to_drop(self, tenant: str, time: datetime) -> int:
        dropped, last = await self.extent(tenant)
        through = min(last, dropped + _DROP_AT_ONCE)
        for (first_kept,) in await self.read(
            "SELECT position FROM feed WHERE tenant = :tenant AND position <= :through"
            " AND time >= :time ORDER BY position LIMIT 1",
            tenant=tenant,
            through=through,
            time=self.dialect.stored_time(time),
        ):
            through = first_kept - 1
        return through if through > dropped else 0

    async def _of_kinds(
        self, what: str, order: str, tenant: str, after: int, changes: Collection[str]
    ) -> Rows:
        matching = _OF_KINDS.format(self.dialect.each_item.format(":changes"))
        return await self.read(
            f"SELECT {what} FROM feed WHERE {matching} {order}",
            tenant=tenant,
            after=after,
            changes=as_json(list(changes)),
        )
