"""What is waiting for one watcher."""

import asyncio
from collections import deque

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Event
from nextspeaker.errors import UnavailableError

# Stored events, a delta, or None: "look in the store".
Notice = Decision | Event | None

_QUEUE_SIZE = 256


def shutting_down() -> UnavailableError:
    return UnavailableError("the engine has stopped; nothing stored is lost", "ENGINE_STOPPED")


class WatchQueue:
    """One watcher's notices. Putting never waits, so a slow watcher holds nobody up."""

    def __init__(self, *, wants_deltas: bool) -> None:
        self.wants_deltas = wants_deltas
        self._notices: deque[Notice] = deque()
        self._filled = asyncio.Event()
        self._latest_turn = 0
        self._dropped_turn = 0
        self._closed = False

    def put(self, notice: Notice) -> None:
        if isinstance(notice, Event) and notice.delta:
            self._latest_turn = notice.delta.turn
        if len(self._notices) >= _QUEUE_SIZE:
            # The watcher is too slow, so it is sent to the store. The rest of this turn's deltas
            # are dropped too, since a preview with a hole in it would mislead.
            self._notices.clear()
            self._dropped_turn, notice = self._latest_turn, None
        if not (isinstance(notice, Event) and self._latest_turn == self._dropped_turn):
            self._notices.append(notice)
            self._filled.set()

    def close(self) -> None:
        self._closed = True
        self._filled.set()

    def peek(self) -> Notice:
        return self._notices[0] if self._notices else None

    async def take(self) -> Notice:
        while not self._notices:
            if self._closed:
                raise shutting_down()
            self._filled.clear()
            await self._filled.wait()
        return self._notices.popleft()
