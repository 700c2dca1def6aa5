"""Reads that are the same on every store."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from nextspeaker.authoring.graph import Graph, child_versions
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.errors import NotFoundError
from nextspeaker.stores import Store
from nextspeaker.stores.records import EventQuery, not_found


async def state_of(store: Store, address: Address) -> State:
    if (state := await store.load(address)) is None:
        raise not_found(address)
    return state


async def log_of(store: Store, head: State, after_seq: int = 0) -> AsyncIterator[Event]:
    """The events up to `head`, and no later ones."""
    while after_seq < head.last_seq:
        query = EventQuery(after_seq=after_seq, limit=min(head.last_seq - after_seq, 500))
        if not (events := await store.read(head.address, query)):
            raise not_found(head.address)
        for event in events:
            yield event
        after_seq = events[-1].seq


async def pinned_graph(
    store: Store, tenant: str, version: str, child: Callable[[str, str], Awaitable[Graph]]
) -> Graph:
    """`child` gives an included graph by tenant and version, so that the caller can cache them."""
    if (pinned := await store.pinned_graph(tenant, version)) is None:
        raise NotFoundError(f"the store has lost graph version {version}", "GRAPH_NOT_FOUND")
    versions = child_versions(pinned.definition)
    children = {speaker: await child(tenant, it) for speaker, it in versions.items()}
    graph = await asyncio.to_thread(Graph.from_definition, pinned.definition, children)
    graph.yaml, graph.folder = pinned.yaml, pinned.folder
    return graph
