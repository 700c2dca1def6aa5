"""A conversation's stored messages in the order in which they are read, from any place in it."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import msgspec

from nextspeaker.base.sizes import PAGE_BYTES, size_of
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.order import ReadingOrder
from nextspeaker.conversation.state import State
from nextspeaker.stores import Store
from nextspeaker.stores.records import EventQuery

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Place(NamedTuple):
    """Where a page starts."""

    after_seq: Count = 0
    last_turn_seq: Count = 0  # of a reply that came before posts with lower numbers
    queued: Count = 0  # how many of the queued posts came before
    settled_seq: Count = 0  # no later reply comes before a post up to here


async def in_reading_order(
    store: Store, state: State, query: EventQuery, start: Place
) -> AsyncGenerator[tuple[Event, Place], None]:
    """Each message, with the place of a page that would start with it."""
    reader, last_turn_seq = _Reader(store, state, query, start.settled_seq), start.last_turn_seq
    async for event in reader.in_order(start.after_seq):
        assert event.message is not None
        if event.message.turn and event.seq <= last_turn_seq:
            continue
        held = reader.order.held
        first_due = min(event.seq, held[0].seq) if held else event.seq
        yield event, Place(first_due - 1, last_turn_seq, settled_seq=reader.settled_seq)
        if event.message.turn:
            last_turn_seq = event.seq


class _Reader:
    """A post is held until the next reply is read, unless that is far off: then it looks ahead."""

    def __init__(self, store: Store, state: State, query: EventQuery, settled_seq: int) -> None:
        self._store = store
        self._state = state
        self._query = replace(query, kind="message")
        self.order = ReadingOrder()
        self.settled_seq = settled_seq

    async def in_order(self, after_seq: int) -> AsyncIterator[Event]:
        held_size, has_looked = 0, False
        async for event in self._stored(after_seq):
            if placed := self.order.add(event):
                held_size, has_looked = 0, False
            elif event.seq > self.settled_seq and not has_looked:
                held_size += size_of(event.body)
                if has_looked := held_size > PAGE_BYTES:
                    self.settled_seq = await self._heard_by_next_reply(event.seq)
            for one in placed or self.order.release_through(self.settled_seq):
                yield one
        for one in self.order.release_through(self._state.last_seq):
            yield one

    async def _heard_by_next_reply(self, after_seq: int) -> int:
        async for event in self._stored(after_seq):
            if event.message and event.message.turn:
                return (event.message.unheard_from or event.seq) - 1
        return self._state.last_seq

    async def _stored(self, after_seq: int) -> AsyncIterator[Event]:
        """No further than the state, or a post could be listed both as queued and as a message."""
        while after_seq < (last_seq := self._state.last_seq):
            query = replace(self._query, after_seq=after_seq)
            if not (events := await self._store.read(self._state.address, query)):
                return
            for event in events:
                if event.seq <= last_seq:
                    yield event
            after_seq = events[-1].seq
