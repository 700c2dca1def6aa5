"""What is waiting for one watcher."""

import asyncio
from collections import deque

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Event
from nextspeaker.errors import UnavailableError
from nextspeaker.runtime.pacing import Pacing

# Stored events, a delta, or None: "look in the store".
QueueItem = Decision | Event | None

_QUEUE_SIZE = 256
_QUEUE_BYTES = 4 * 2**20


def shutting_down() -> UnavailableError:
    return UnavailableError("the engine has stopped; nothing stored is lost", "ENGINE_STOPPED")


class WatchQueue:
    """One watcher's items. Putting never waits, so a slow watcher holds nobody up."""

    def __init__(self, tenant: str, pacing: Pacing, *, wants_deltas: bool) -> None:
        self.wants_deltas = wants_deltas
        self._tenant = tenant
        self._pacing = pacing
        self._items: deque[tuple[QueueItem, int]] = deque()  # each with its size
        self._size = 0
        self._taker: asyncio.Future[None] | None = None
        self._latest_turn = 0
        self._dropped_turn = 0
        self._closed = False

    def put(self, item: QueueItem, size: int = 0) -> None:
        if isinstance(item, Event) and item.delta:
            self._latest_turn = item.delta.turn
        if len(self._items) >= _QUEUE_SIZE or self._size > _QUEUE_BYTES:
            # The watcher is too slow, so it is sent to the store. The rest of this turn's deltas
            # are dropped too, since a preview with a hole in it would mislead.
            self._items.clear()
            self._dropped_turn, item = self._latest_turn, None
            self._size = size = 0
        if not (isinstance(item, Event) and self._latest_turn == self._dropped_turn):
            self._items.append((item, size))
            self._size += size
            self._wake_taker()

    def close(self) -> None:
        self._closed = True
        self._wake_taker()

    def peek(self) -> QueueItem:
        return self._items[0][0] if self._items else None

    async def take(self) -> QueueItem:
        if not self._items or self._pacing.is_shared:
            self._taker = woken = asyncio.get_running_loop().create_future()
            if self._items or self._closed:
                self._wake_taker()
            await woken
        if not self._items:
            raise shutting_down()
        item, size = self._items.popleft()
        self._size -= size
        return item

    def _wake_taker(self) -> None:
        taker, self._taker = self._taker, None
        if taker and not taker.cancelled():
            self._pacing.wake(self._tenant, taker)
