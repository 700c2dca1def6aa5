"""Reading a store with no engine, and keeping its API keys and receivers. No log is changed."""

import dataclasses
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Self

from nextspeaker.analysis.replay import Difference, Replay
from nextspeaker.analysis.split_stats import Part, Split, SplitStats
from nextspeaker.analysis.stats import SpeakerStats, Stats
from nextspeaker.api import arguments
from nextspeaker.authoring.config.webhooks import receiver_name
from nextspeaker.conversation.lineage import in_present_names, since
from nextspeaker.conversation.state import DEFAULT_TENANT, Address, State
from nextspeaker.errors import NotFoundError
from nextspeaker.plan.plan import Plan
from nextspeaker.runtime.stored_graphs import StoredGraphs
from nextspeaker.stores import is_url, open_store
from nextspeaker.stores.reading import log_of, state_of
from nextspeaker.stores.receivers import Receiver, Receivers
from nextspeaker.stores.records import ApiKey, ConversationQuery

__all__ = [
    "ApiKey",
    "Archive",
    "Difference",
    "Part",
    "Receiver",
    "SpeakerStats",
    "Split",
    "Stats",
    "is_url",
    "receiver_name",
]

_PAGE = 200


class Archive:
    """One tenant's conversations, and every tenant's keys and receivers. Use `async with`."""

    def __init__(self, location: str, tenant: str = DEFAULT_TENANT) -> None:
        self._location = location
        self._tenant = tenant

    async def __aenter__(self) -> Self:
        self._store = await open_store(self._location)
        self._graphs = StoredGraphs(self._store)
        self.receivers = Receivers(self._store.feed)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._store.close()

    async def count(self, graph: str) -> int:
        return await self._store.count_conversations(
            self._tenant, ConversationQuery(limit=0, graph=graph)
        )

    async def stats(self, graph: str, labels: Mapping[str, str], split: Split) -> dict[Part, Stats]:
        """Of the conversations that have these labels, on one graph or with "", on all."""
        parts = SplitStats(split)
        async for state in self._conversations(graph, arguments.labels(labels)):
            with suppress(NotFoundError):  # deleted meanwhile
                async for event in log_of(self._store, state):
                    parts.add(event)
        return parts.in_order()

    async def path_of(self, conversation_id: str) -> tuple[Plan, Stats]:
        """The plan that a conversation runs on, and where it has gone."""
        state = await state_of(self._store, Address(self._tenant, conversation_id))
        path = Stats(count_copies=True)
        async for event in log_of(self._store, state):
            path.add(in_present_names(event, since(event.seq, state.graph_changes)))
        return await self._plan_of(state), path

    async def replay(self, edited: Plan) -> AsyncIterator[Difference | None]:
        """For each conversation on a graph of that name: where it would first differ, if at all."""
        async for state in self._conversations(edited.name, {}):
            yield await self._first_difference(state, edited)

    async def add_key(self, key: ApiKey) -> None:
        await self._store.add_key(key)

    async def keys(self) -> list[ApiKey]:
        return await self._store.keys()

    async def remove_key(self, key_id: str) -> bool:
        return await self._store.remove_key(key_id)

    async def _conversations(self, graph: str, labels: Mapping[str, str]) -> AsyncIterator[State]:
        query = ConversationQuery(limit=_PAGE, graph=graph or None, labels=labels)
        while page := await self._store.list_conversations(self._tenant, query):
            for row in page:
                if row.state:
                    yield row.state
            query = dataclasses.replace(query, before=page[-1].position)

    async def _plan_of(self, state: State) -> Plan:
        return (await self._graphs.get(state.tenant, state.graph_version)).plan

    async def _first_difference(self, state: State, edited: Plan) -> Difference | None:
        replay = Replay(state, await self._plan_of(state), edited)
        with suppress(NotFoundError):  # deleted meanwhile
            async for event in log_of(self._store, state):
                if found := replay.feed(event):
                    return found
        return None
