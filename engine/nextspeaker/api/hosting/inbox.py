"""What an inbox needs beside the list itself: counts, first words, and news of changes."""

import asyncio
import hashlib
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from nextspeaker.api import viewing
from nextspeaker.api.engine import Engine
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Status
from nextspeaker.stores.records import ConversationQuery, EventQuery

_BUSIEST_SEATS = 6
_MOST_SEATS = 20
_FIRST_MESSAGES = 6
_LATEST = 4  # more than one, since an event may be committed after another that has a later time


class Counts(NamedTuple):
    needs_person: int
    paused: int  # of those
    seats: dict[str, int]  # by the key of a name: how many conversations wait for that seat


async def counts(engine: Engine) -> Counts:
    store, tenant = engine._runtime.store, engine._tenant

    async def count(status: Status | None) -> int:
        query = ConversationQuery(limit=0, needs_person=True, status=status)
        return await store.count_conversations(tenant, query)

    seats = await store.busiest_seats(tenant, _BUSIEST_SEATS)
    return Counts(await count(None), await count(Status.PAUSED), seats)


async def first_events(engine: Engine, conversation_id: str, viewer: str) -> list[Event]:
    """Its start, and those of its first few messages that `viewer` hears."""
    runtime, state = engine._runtime, await engine._load(conversation_id)
    viewpoint = await viewing.viewpoint_of(runtime.catalog, state, viewer)
    queries = EventQuery(limit=1), EventQuery(kind="message", limit=_FIRST_MESSAGES)
    events = [event for it in queries for event in await runtime.store.read(state.address, it)]
    return list(filter(None, map(viewpoint.event, events)))


async def first_speakers(engine: Engine) -> list[str]:
    """Names to search as: the seats of the tenant's graphs, and who starts those that have none."""
    graphs = await engine.list_graphs()
    plans = [(await engine._graph(it.name)).plan for it in graphs]
    seats = Counter(seat for plan in plans for seat in plan.family_seats)
    starters = (plan.start for plan in plans if not plan.family_seats)
    return list(dict.fromkeys([*(seat for seat, _ in seats.most_common(_MOST_SEATS)), *starters]))


async def next_mark(engine: Engine, seen: str, seconds: float) -> str:
    """A text that differs whenever any conversation has changed. It waits while that is `seen`.

    The feed ends the wait at once. But it has no item for a post or a hand-back that ends a wait,
    so the mark also covers the latest activity, which is looked at again after `seconds`.
    """
    position, mark = await _mark(engine)
    if mark != seen:
        return mark
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await engine._runtime.feed.grown_past(engine._tenant, position)
    return (await _mark(engine))[1]


async def _mark(engine: Engine) -> tuple[int, str]:
    store, tenant = engine._runtime.store, engine._tenant
    position = (await store.feed.extent(tenant)).last
    query = ConversationQuery(limit=_LATEST, order_by="update_time")
    latest = [row.position for row in await store.list_conversations(tenant, query)]
    return position, hashlib.sha256(repr((position, latest)).encode()).hexdigest()[:16]
