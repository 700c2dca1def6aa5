"""Graphs by name and by version."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable

from nextspeaker.conversation.state import State
from nextspeaker.documents.report import Report, suggest
from nextspeaker.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from nextspeaker.graph.graph import Graph
from nextspeaker.graph.trust import Offer
from nextspeaker.speakers.floor import Resources
from nextspeaker.stores import Store
from nextspeaker.stores.records import PinnedGraph
from nextspeaker.text import quoted

_CACHED_VERSIONS = 256


class Catalog:
    def __init__(self, store: Store, resources: Resources, graphs: Iterable[Graph]) -> None:
        self._store = store
        self._resources = resources
        self._operators: dict[str, Graph] = {}
        for graph in graphs:
            if self._operators.setdefault(graph.name, graph) is not graph:
                message = f"two graphs are named {quoted(graph.name)}; set `name` in one of them"
                raise InvalidInputError(message, "DUPLICATE_GRAPH", graph=graph.name)
        # Only versions that are known to be in the store, least recently used first.
        self._pinned: OrderedDict[tuple[str, str], Graph] = OrderedDict()

    async def named(self, tenant: str, name: str) -> Graph:
        if name in self._operators:
            return self._operators[name]
        if version := (await self._store.graph_names(tenant, name)).get(name):
            return await self._version(tenant, version)
        advice = suggest(name, await self.names(tenant))
        raise NotFoundError(
            f"unknown graph {quoted(name)}; {advice}", "GRAPH_NOT_FOUND", graph=name
        )

    async def names(self, tenant: str) -> list[str]:
        return sorted({*self._operators, *await self._store.graph_names(tenant)})

    async def of(self, state: State) -> Graph:
        """The graph that a conversation started with, whatever its file says now."""
        return await self._version(state.tenant, state.graph_version)

    async def pin(self, tenant: str, graph: Graph, name: str | None = None) -> None:
        known = self._pinned.get((tenant, graph.version))
        if known is None or known.folder != graph.folder or name is not None:
            pinned = PinnedGraph(graph.version, graph.definition, graph.yaml, graph.folder)
            await self._store.pin_graph(tenant, pinned, name)
        self._remember(tenant, graph)

    async def from_wire(self, yaml: str) -> Graph:
        """Load text that anyone may have written. It can name only what the config offers."""
        resources = self._resources
        offer = Offer(resources.providers.names, resources.functions.offered)
        report = Report("graph")
        return await asyncio.to_thread(Graph.from_text, yaml, report, resources.limits, offer=offer)

    async def put(self, tenant: str, yaml: str) -> Graph:
        graph = await self.from_wire(yaml)
        if graph.name in self._operators:
            message = f"graph {quoted(graph.name)} is the operator's, and cannot be replaced"
            raise AlreadyExistsError(message, "GRAPH_FROM_DISK", graph=graph.name)
        await self.pin(tenant, graph, graph.name)
        return graph

    def check_runnable(self, graph: Graph) -> None:
        """Refuse a graph whose functions or models are missing, before anything is stored."""
        self.load_code(graph)
        for model in graph.models.values():
            self._resources.providers.check(model)

    def load_code(self, graph: Graph) -> None:
        for speaker in graph.spec.speakers.values():
            if speaker.call:
                self._resources.functions.find(graph, speaker.call)

    async def _version(self, tenant: str, version: str) -> Graph:
        graph = self._pinned.get((tenant, version))
        if graph is None:
            pinned = await self._store.pinned_graph(tenant, version)
            if pinned is None:
                raise NotFoundError(
                    f"the store has lost graph version {version}", "GRAPH_NOT_FOUND"
                )
            graph = await asyncio.to_thread(
                Graph.from_definition, pinned.definition, pinned.yaml, pinned.folder
            )
            if graph.folder and (current := self._operators.get(graph.name)):
                graph.folder = current.folder  # the project may have been deployed elsewhere
            graph = self._pinned.get((tenant, version), graph)
        self._remember(tenant, graph)
        return graph

    def _remember(self, tenant: str, graph: Graph) -> None:
        self._pinned[tenant, graph.version] = graph
        self._pinned.move_to_end((tenant, graph.version))
        if len(self._pinned) > _CACHED_VERSIONS:
            self._pinned.popitem(last=False)
