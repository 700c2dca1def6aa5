"""Pages of a conversation's messages, in the order in which they are read."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated, NamedTuple

import msgspec

from nextspeaker.api import arguments, viewing
from nextspeaker.api.views import Page
from nextspeaker.base.text import byte_size
from nextspeaker.conversation.events import Event, Message
from nextspeaker.conversation.lineage import since, surviving_name
from nextspeaker.conversation.order import ReadingOrder
from nextspeaker.conversation.state import State
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.stores import Store
from nextspeaker.stores.records import PAGE_BYTES, EventQuery

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class _Place(NamedTuple):
    """Where a page starts."""

    after_seq: _Count = 0
    last_turn_seq: _Count = 0  # of a reply that came before posts with lower numbers
    queued: _Count = 0  # how many of the queued posts came before


async def messages(
    runtime: Runtime,
    state: State,
    speaker: str,
    author: str,
    viewer: str,
    page_size: int,
    page_token: str,
) -> Page[Message]:
    plan, size = await runtime.catalog.plan_of(state), arguments.page_size(page_size)
    viewpoint = await viewing.viewpoint_of(runtime.catalog, state, viewer)
    name, changes = plan.roster.require(speaker) if speaker else None, state.graph_changes
    # The store knows a message only by the name that its speaker had at the time.
    had_other_name = name and any(it.name_before(name) != name for it in changes)
    # The first release's tokens hold one number.
    cursor: _Place | int = arguments.page_cursor("messages", page_token, 0, _Place | _Count)
    start = _Place(cursor) if isinstance(cursor, int) else cursor
    query = EventQuery(
        after_seq=start.after_seq,
        limit=size + 1,
        kind="message",
        speaker=None if had_other_name else name,
        author=arguments.identifier("author", author, optional=True) or None,
    )
    page, length = Page[Message](()), 0
    async with aclosing(_placed(runtime.store, state, query, start)) as found:
        async for seq, message, place in found:
            if had_other_name and surviving_name(message.speaker, since(seq, changes)) != name:
                continue
            if heard := viewpoint.message(seq, message):
                length += byte_size(heard.text) + byte_size(heard.raw)
                if len(page) == size or (page and length > PAGE_BYTES):
                    page.next_page_token = arguments.page_token("messages", place)
                    break
                page.append(heard)
    return page


async def _placed(
    store: Store, state: State, query: EventQuery, start: _Place
) -> AsyncGenerator[tuple[int, Message, _Place], None]:
    """Each message, with its seq and the place of a page that would start with it."""
    order, last_turn_seq = ReadingOrder(), start.last_turn_seq
    async for event in _in_order(store, state, query, order):
        assert event.message is not None
        if event.message.turn and event.seq <= last_turn_seq:
            continue
        first_due = min(event.seq, order.held[0].seq) if order.held else event.seq
        yield event.seq, event.message, _Place(first_due - 1, last_turn_seq)
        if event.message.turn:
            last_turn_seq = event.seq
    for number, post in list(enumerate(state.queued))[start.queued :]:
        if query.speaker in (None, post.speaker) and query.author in (None, post.author):
            yield state.last_seq, post, _Place(state.last_seq, 0, number)


async def _in_order(
    store: Store, state: State, query: EventQuery, order: ReadingOrder
) -> AsyncIterator[Event]:
    """No further than `state`, or a post could be listed both as queued and as a message."""
    while query.after_seq < state.last_seq and (events := await store.read(state.address, query)):
        for event in events:
            for placed in order.add(event) if event.seq <= state.last_seq else ():
                yield placed
        query = replace(query, after_seq=events[-1].seq)
    rest, order.held = order.held, []
    for event in rest:
        yield event
