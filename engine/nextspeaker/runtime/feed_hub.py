"""Streaming the feed, and waking those who follow it."""

import asyncio
from collections.abc import AsyncIterator
from time import monotonic

from nextspeaker.base.background import Background, wait_at_most
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.feed import FeedItem, feed_events
from nextspeaker.errors import OutOfRangeError
from nextspeaker.runtime.watch_queue import shutting_down
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.sql_feed import past_the_feed

_PAGE = 500
_FRESH_SECONDS = 1  # after which a page is read again, in case an erasure has blanked its labels
_GATHER_SECONDS = 0.02  # so that a burst of commits costs each follower one read


class FeedHub:
    """However many follow the feed, the store is asked once whether it has grown."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # By tenant: each follower that has caught up, with the position that it has reached.
        self._waiting: dict[str, dict[asyncio.Future[int], int]] = {}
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
            raise past_the_feed(last)
        while follow or (dropped if after is None else after) < last:
            page = await feed.items(tenant, after or 0, _PAGE)
            dropped = int(page[0].cursor) - 1 if page else (await feed.extent(tenant)).dropped
            if after is not None and after < dropped:
                message = "the items after this cursor are older than feed_retention, and are gone"
                raise OutOfRangeError(message, "CURSOR_EXPIRED")
            after, stale_at = max(after or 0, dropped), monotonic() + _FRESH_SECONDS
            for item in page:
                yield item
                after += 1
                if monotonic() > stale_at:
                    break
            if follow and after - dropped == len(page) < _PAGE:
                await self.grown_past(tenant, after)

    async def grown_past(self, tenant: str, position: int) -> None:
        if self._closed:
            raise shutting_down()
        if self._background is None:
            self._background = Background()
            self._background.repeat(self._look)
        woken: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        (followers := self._waiting.setdefault(tenant, {}))[woken] = position
        self._may_have_grown.set()  # there may have been a commit since the follower's last read
        try:
            last = await woken
        finally:
            del followers[woken]
            if not followers:
                del self._waiting[tenant]
        if self._closed:
            raise shutting_down()
        if last < position:  # a standby that lagged has been promoted
            raise past_the_feed(last)

    async def close(self) -> None:
        self._closed = True
        if self._background:
            await self._background.stop()
        for tenant in self._waiting:
            self._wake(tenant, last=-1)

    async def _look(self) -> None:
        """Other processes' commits are found by polling."""
        await wait_at_most(self._store.poll_seconds, self._may_have_grown)
        self._may_have_grown.clear()
        if tenants := list(self._waiting):
            for tenant, last in (await self._store.feed.last_positions(tenants)).items():
                self._wake(tenant, last)
        await asyncio.sleep(_GATHER_SECONDS)

    def _wake(self, tenant: str, last: int) -> None:
        """Each follower who is not at `last`."""
        for woken, position in self._waiting.get(tenant, {}).items():
            if position != last and not woken.done():
                woken.set_result(last)
