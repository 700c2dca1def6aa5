"""Streaming the feed, and waking those who follow it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from nextspeaker.base.background import Background
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.feed import FeedItem, feed_events
from nextspeaker.errors import OutOfRangeError
from nextspeaker.runtime.watch_queue import shutting_down
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.sql_feed import past_the_feed

_PAGE = 500
_GATHER_SECONDS = 0.02  # so that a burst of commits costs each follower one read


class FeedHub:
    """However many follow a tenant's feed, the store is asked once whether it has grown."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # By tenant: each follower that has caught up, with the position that it has reached.
        self._waiting: dict[str, dict[asyncio.Future[None], int]] = {}
        self._may_have_grown = asyncio.Event()
        self._background: Background | None = None
        self._closed = False

    def on_commit(self, decision: Decision) -> None:
        if decision.state.tenant in self._waiting and feed_events(decision.events, decision.state):
            self._may_have_grown.set()

    async def stream(
        self, tenant: str, after: int | None, *, follow: bool
    ) -> AsyncIterator[FeedItem]:
        """The items after that position or, with None, from the oldest that is kept."""
        feed = self._store.feed
        dropped, last = await feed.extent(tenant)
        if after is not None and after > last:
            raise past_the_feed()
        while follow or (dropped if after is None else after) < last:
            page = await feed.items(tenant, after or 0, _PAGE)
            dropped = int(page[0].cursor) - 1 if page else (await feed.extent(tenant)).dropped
            if after is not None and after < dropped:
                message = "the items after this cursor are older than feed_retention, and are gone"
                raise OutOfRangeError(message, "CURSOR_EXPIRED")
            for item in page:
                yield item
            after = int(page[-1].cursor) if page else max(after or 0, dropped)
            if follow and len(page) < _PAGE:
                await self.grown_past(tenant, after)

    async def grown_past(self, tenant: str, position: int) -> None:
        if self._closed:
            raise shutting_down()
        if self._background is None:
            self._background = Background()
            self._background.repeat(self._look)
        woken = asyncio.get_running_loop().create_future()
        (followers := self._waiting.setdefault(tenant, {}))[woken] = position
        self._may_have_grown.set()  # there may have been a commit since the follower's last read
        try:
            await woken
        finally:
            del followers[woken]
            if not followers:
                del self._waiting[tenant]
        if self._closed:
            raise shutting_down()

    async def close(self) -> None:
        self._closed = True
        if self._background:
            await self._background.stop()
        for tenant in self._waiting:
            self._wake(tenant, None)

    async def _look(self) -> None:
        """Other processes' commits are found by polling."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._may_have_grown.wait(), self._store.poll_seconds)
        self._may_have_grown.clear()
        for tenant in list(self._waiting):
            self._wake(tenant, (await self._store.feed.extent(tenant)).last)
        await asyncio.sleep(_GATHER_SECONDS)

    def _wake(self, tenant: str, last: int | None) -> None:
        """Those who have not reached `last` or, with None, all."""
        for woken, position in self._waiting.get(tenant, {}).items():
            if not woken.done() and (last is None or position < last):
                woken.set_result(None)
