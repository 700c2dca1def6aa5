"""What one receiver is owed, while this engine holds its lease."""

import asyncio
import random
from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic

from nextspeaker.base.background import wait_for_store
from nextspeaker.base.log import logger
from nextspeaker.conversation.feed import FeedItem
from nextspeaker.errors import UnavailableError
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.webhooks.endpoint import DeliveryError
from nextspeaker.stores.receivers import Receiver
from nextspeaker.stores.sql_feed import SqlFeed

GrownPast = Callable[[str, int], Awaitable[None]]

MOST_PENDING = 1000
_AT_ONCE = 16
_FIRST_DELAY, _LONGEST_DELAY = 0.5, 30
_LOG_SECONDS = 60


class Outbox:
    """Each conversation has a lane, which sends its items one after another, and retries alone.

    So an item that the receiver keeps refusing holds up only its own conversation.
    """

    def __init__(
        self,
        receiver: Receiver,
        feed: SqlFeed,
        grown_past: GrownPast,
        send: Callable[[FeedItem], Awaitable[None]],
    ) -> None:
        self._receiver = receiver
        self._feed = feed
        self._grown_past = grown_past
        self._send = send
        self._pending = set(receiver.pending)
        self._lanes: dict[str, deque[int]] = {}  # positions, by conversation
        self._tasks = asyncio.TaskGroup()
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._delivered = asyncio.Event()
        self._quiet_until = 0.0

    @property
    def progress(self) -> Receiver:
        return self._receiver._replace(pending=tuple(sorted(self._pending)))

    async def run(self) -> None:
        """Until it is cancelled."""
        owed = [item for it in self._receiver.pending if (item := await self._item_at(it))]
        async with self._tasks:
            for item in owed:
                self._queue(item)
            while True:
                try:
                    await self._read_on()
                except UnavailableError as error:
                    await wait_for_store(error)

    async def _read_on(self) -> None:
        while (room := MOST_PENDING - len(self._pending)) <= 0:
            self._delivered.clear()
            await self._delivered.wait()
        tenant, position = self._receiver.tenant, self._receiver.position
        await self._grown_past(tenant, position)
        page = await self._feed.items(tenant, position, room)
        dropped = int(page[0].cursor) - 1 if page else (await self._feed.extent(tenant)).dropped
        if dropped > position:
            self._report_loss()
        for item in page:
            if item.change in self._receiver.changes:
                self._queue(item)
        self._receiver = self._receiver._replace(position=dropped + len(page))

    def _queue(self, item: FeedItem) -> None:
        self._pending.add(position := int(item.cursor))
        if item.conversation_id not in self._lanes:
            self._lanes[item.conversation_id] = deque()
            self._tasks.create_task(self._drain(item.conversation_id))
        self._lanes[item.conversation_id].append(position)

    async def _drain(self, conversation_id: str) -> None:
        lane = self._lanes[conversation_id]
        while lane:
            await self._deliver(position := lane.popleft())
            self._pending.discard(position)
            self._delivered.set()
        del self._lanes[conversation_id]

    async def _deliver(self, position: int) -> None:
        delay = _FIRST_DELAY
        while True:
            try:
                async with self._slots:
                    # Read for each try, since an erasure may have blanked its labels meanwhile.
                    if item := await self._item_at(position):
                        await self._send(item)
                return
            except UnavailableError as error:
                await wait_for_store(error)
            except DeliveryError as error:
                self._report(str(error))
                await asyncio.sleep(delay * random.uniform(0.5, 1))
                delay = min(2 * delay, _LONGEST_DELAY)

    async def _item_at(self, position: int) -> FeedItem | None:
        if (item := await self._feed.item(self._receiver.tenant, position)) is None:
            self._pending.discard(position)
            self._report_loss()
        return item

    def _report_loss(self) -> None:
        self._report("changes grew older than feed_retention before they could be sent")

    def _report(self, error: str) -> None:
        """A dead receiver fails for every lane, which must not flood the log."""
        receiver = self._receiver
        if error != receiver.error or monotonic() > self._quiet_until:
            about = {"tenant": receiver.tenant, "receiver": receiver.name, "cause": error}
            logger().warning("webhook failed", **about)
            self._quiet_until = monotonic() + _LOG_SECONDS
        self._receiver = receiver._replace(error=error, error_time=now())
