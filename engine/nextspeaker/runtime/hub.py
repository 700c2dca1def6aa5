"""Waking the watchers of this process. The log is the truth; this only saves them a read."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Delta, Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.errors import UnavailableError
from nextspeaker.graph.graph import Graph
from nextspeaker.runtime.journal import now
from nextspeaker.speakers.draft import Draft

# Stored events, a delta, or None: "look in the store".
Notice = Decision | Event | None

_INBOX_SIZE = 256


def shutting_down() -> UnavailableError:
    return UnavailableError("the engine has stopped; nothing stored is lost", "ENGINE_STOPPED")


class Inbox:
    """One watcher's notices. Putting never waits, so a slow watcher holds nobody up."""

    def __init__(self, *, wants_deltas: bool) -> None:
        self.wants_deltas = wants_deltas
        self._notices: deque[Notice] = deque()
        self._filled = asyncio.Event()
        self._latest_turn = 0
        self._spoilt_turn = 0
        self._closed = False

    def put(self, notice: Notice) -> None:
        if isinstance(notice, Event) and notice.delta:
            self._latest_turn = notice.delta.turn
        if len(self._notices) >= _INBOX_SIZE:
            # The rest of this turn's deltas go too, since a preview with a hole would mislead.
            self._notices.clear()
            self._spoilt_turn, notice = self._latest_turn, None
        if not (isinstance(notice, Event) and self._latest_turn == self._spoilt_turn):
            self._notices.append(notice)
            self._filled.set()

    def close(self) -> None:
        self._closed = True
        self._filled.set()

    async def take(self) -> Notice:
        while not self._notices:
            if self._closed:
                raise shutting_down()
            self._filled.clear()
            await self._filled.wait()
        return self._notices.popleft()


class Channel:
    """Exists while a conversation is watched or driven, and no longer."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.holders = 0
        self.inboxes: set[Inbox] = set()
        self.draft: Draft | None = None

    def draft_for(self, graph: Graph, state: State) -> Draft:
        """One draft serves all the steps of a turn."""
        turn, earlier = state.turns + 1, self.draft
        if (
            earlier
            and (earlier.turn, earlier.speaker) == (turn, state.speaker)
            and not earlier.closed
        ):
            return earlier
        self.close_draft()
        attempt = earlier.attempt + 1 if earlier and earlier.turn == turn else 1
        self.draft = Draft(graph, state.speaker, turn, attempt, self._publish)
        return self.draft

    def close_draft(self) -> None:
        if self.draft:
            self.draft.close()

    def add(self, inbox: Inbox) -> None:
        self.inboxes.add(inbox)
        if inbox.wants_deltas and self.draft and (so_far := self.draft.so_far()):
            inbox.put(Event(self._address.id, 0, now(), so_far))

    def _publish(self, delta: Delta) -> None:
        event = Event(self._address.id, 0, now(), delta)
        for inbox in self.inboxes:
            if inbox.wants_deltas:
                inbox.put(event)


class Hub:
    def __init__(self) -> None:
        self._channels: dict[Address, Channel] = {}
        self._closed = False

    @contextmanager
    def channel(self, address: Address) -> Iterator[Channel]:
        channel = self._channels.setdefault(address, Channel(address))
        channel.holders += 1
        try:
            yield channel
        finally:
            channel.holders -= 1
            if not channel.holders:
                del self._channels[address]

    @contextmanager
    def inbox(self, address: Address, *, wants_deltas: bool) -> Iterator[Inbox]:
        if self._closed:
            raise shutting_down()
        inbox = Inbox(wants_deltas=wants_deltas)
        with self.channel(address) as channel:
            channel.add(inbox)
            try:
                yield inbox
            finally:
                channel.inboxes.remove(inbox)

    def draft(self, address: Address) -> Draft | None:
        channel = self._channels.get(address)
        return channel.draft if channel else None

    def announce(self, decision: Decision) -> None:
        self._put(decision.state.address, decision)

    def invalidate(self, address: Address | None = None) -> None:
        """Send the watchers of one conversation, or of all, to the store."""
        for one in [address] if address else self._channels:
            self._put(one, None)

    def close(self) -> None:
        self._closed = True
        for channel in self._channels.values():
            for inbox in channel.inboxes:
                inbox.close()

    def _put(self, address: Address, notice: Notice) -> None:
        if channel := self._channels.get(address):
            for inbox in channel.inboxes:
                inbox.put(notice)
