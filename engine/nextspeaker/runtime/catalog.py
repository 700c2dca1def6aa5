"""Graphs by name and by version."""

import asyncio
from collections import OrderedDict
from collections.abc import Collection, Iterable

from nextspeaker.authoring.children import includes_itself
from nextspeaker.authoring.config.schema import Config
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.graph import Graph
from nextspeaker.authoring.trust import Offer
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address, State
from nextspeaker.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from nextspeaker.speakers.context import SpeakerServices
from nextspeaker.stores import Store
from nextspeaker.stores.reading import pinned_graph
from nextspeaker.stores.records import PinnedGraph

_CACHED_VERSIONS = 256


class Catalog:
    def __init__(
        self, store: Store, services: SpeakerServices, config: Config, graphs: Iterable[Graph]
    ) -> None:
        self._config = config
        self._store = store
        self._services = services
        self._operators: dict[str, Graph] = {}
        for graph in graphs:
            if self._operators.setdefault(graph.name, graph) is not graph:
                message = f"two graphs are named {quoted(graph.name)}; set `name` in one of them"
                raise InvalidInputError(message, "DUPLICATE_GRAPH", graph=graph.name)
        self._own_versions = {
            it.version: it for top in self._operators.values() for it in top.family
        }
        # Two graphs of one version may hold different closures, so these go by conversation.
        self._bound: dict[Address, Graph] = {}
        # Only versions that are known to be in the store, least recently used first.
        self._pinned: OrderedDict[tuple[str, str], Graph] = OrderedDict()

    async def named(self, tenant: str, name: str) -> Graph:
        if name in self._on_disk(tenant):
            return self._operators[name]
        if version := (await self._store.graph_names(tenant, name)).get(name):
            return await self._version(tenant, version)
        advice = suggest(name, await self.names(tenant))
        raise NotFoundError(
            f"unknown graph {quoted(name)}; {advice}", "GRAPH_NOT_FOUND", graph=name
        )

    async def names(self, tenant: str) -> list[str]:
        return sorted({*self._on_disk(tenant), *await self._store.graph_names(tenant)})

    async def of(self, state: State) -> Graph:
        """The graph that a conversation started with, whatever its file says now."""
        bound = self._bound.get(state.address)
        if bound and bound.version == state.graph_version:
            return bound
        return await self._version(state.tenant, state.graph_version)

    def notice(self, decision: Decision) -> None:
        graph, address = decision.graph, decision.state.address
        is_own = self._own_versions.get(graph.version) is graph
        if decision.state.end_reason:
            self.forget(address)
        elif not (decision.before.last_seq or is_own) and any(it.functions for it in graph.family):
            self._bound[address] = graph

    def forget(self, address: Address) -> None:
        self._bound.pop(address, None)

    async def pin(self, tenant: str, graph: Graph, name: str | None = None) -> None:
        for one in graph.family:
            known, named = self._pinned.get((tenant, one.version)), name if one is graph else None
            if known is None or known.folder != one.folder or named is not None:
                pinned = PinnedGraph(one.version, one.definition, well_formed(one.yaml), one.folder)
                await self._store.pin_graph(tenant, pinned, named)
            self._remember(tenant, one)

    async def from_wire(self, tenant: str, yaml: str) -> Graph:
        """Load text that anyone may have written. It can name only what is offered by name."""
        services, report, loop = self._services, Report("graph"), asyncio.get_running_loop()
        settings = self._config.tenant(tenant)
        offer = Offer(
            _offered(services.providers.names, settings.providers),
            _offered(services.functions.offered, settings.functions),
            _offered(services.toolbox.offered, settings.tools),
        )

        def find_child(_speaker: str, name: str) -> Graph:
            own_name = report.document["name"]
            if name != own_name:
                child = asyncio.run_coroutine_threadsafe(self.named(tenant, name), loop).result()
                if all(one.name != own_name for one in child.family):
                    return child
            raise includes_itself(own_name)

        return await asyncio.to_thread(
            Graph.from_text, yaml, report, services.limits, find_child, offer=offer
        )

    async def put(self, tenant: str, yaml: str) -> Graph:
        graph = await self.from_wire(tenant, yaml)
        if graph.name in self._on_disk(tenant):
            message = f"graph {quoted(graph.name)} is the operator's, and cannot be replaced"
            raise AlreadyExistsError(message, "GRAPH_FROM_DISK", graph=graph.name)
        await self.pin(tenant, graph, graph.name)
        return graph

    def check_runnable(self, graph: Graph) -> None:
        """Refuse a graph whose functions or models are missing, before anything is stored."""
        self.load_code(graph)
        self._services.providers.check_graph(graph)

    def load_code(self, graph: Graph) -> None:
        for one in graph.family:
            self._services.toolbox.check(one)
            for speaker in one.spec.speakers.values():
                if speaker.call:
                    self._services.functions.find(one, speaker.call)

    def _on_disk(self, tenant: str) -> Collection[str]:
        return _offered(self._operators, self._config.tenant(tenant).graphs)

    async def _version(self, tenant: str, version: str) -> Graph:
        if own := self._own_versions.get(version):
            return own
        graph = self._pinned.get((tenant, version)) or await self._from_store(tenant, version)
        self._remember(tenant, graph := self._pinned.get((tenant, version), graph))
        return graph

    async def _from_store(self, tenant: str, version: str) -> Graph:
        graph = await pinned_graph(self._store, tenant, version, self._version)
        # The project may have been deployed elsewhere, and objects last only as long as a process.
        for current in self._own_versions.values():
            if current.name == graph.name:
                graph.folder, graph.functions = graph.folder and current.folder, current.functions
        return graph

    def _remember(self, tenant: str, graph: Graph) -> None:
        self._pinned[tenant, graph.version] = graph
        self._pinned.move_to_end((tenant, graph.version))
        if len(self._pinned) > _CACHED_VERSIONS:
            self._pinned.popitem(last=False)


def _offered(names: Collection[str], only: Collection[str] | None) -> Collection[str]:
    return names if only is None else [name for name in names if name in only]
