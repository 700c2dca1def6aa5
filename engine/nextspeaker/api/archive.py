"""Reading a store's conversations with the graphs that they ran on. It writes nothing."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Self

from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.stores import open_store
from nextspeaker.stores.reading import log_of, pinned_graph, state_of
from nextspeaker.stores.records import ConversationQuery

_PAGE = 200


class Archive:
    def __init__(self, location: str, tenant: str) -> None:
        self._location = location
        self._tenant = tenant
        self._graphs: dict[str, Graph] = {}

    async def __aenter__(self) -> Self:
        self._store = await open_store(self._location)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._store.close()

    async def count(self, graph: str) -> int:
        return await self._store.count_conversations(self._tenant, graph)

    async def conversations(self, graph: str) -> AsyncIterator[State]:
        query = ConversationQuery(limit=_PAGE, graph=graph or None)
        while page := await self._store.list_conversations(self._tenant, query):
            for listed in page:
                yield listed.state
            query = replace(query, before=(page[-1].state.create_time, page[-1].state.id))

    async def conversation(self, conversation_id: str) -> State:
        return await state_of(self._store, Address(self._tenant, conversation_id))

    def log(self, state: State) -> AsyncIterator[Event]:
        return log_of(self._store, state)

    async def graph(self, state: State) -> Graph:
        return await self._version(state.tenant, state.graph_version)

    async def _version(self, tenant: str, version: str) -> Graph:
        if version not in self._graphs:
            self._graphs[version] = await pinned_graph(self._store, tenant, version, self._version)
        return self._graphs[version]
