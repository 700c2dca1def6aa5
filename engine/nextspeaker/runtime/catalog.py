"""The graphs that an engine knows: those that it was given, and those that were sent to it."""

import itertools
from collections.abc import Collection, Iterable

from nextspeaker.authoring.children import includes_itself
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.compiler import compile_graph
from nextspeaker.authoring.config.schema import Config
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.trust import Offer, read_untrusted_spec
from nextspeaker.base.off_loop import GRAPHS
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.conversation.state import State
from nextspeaker.errors import (
    AlreadyExistsError,
    InvalidInputError,
    NextspeakerError,
    NotFoundError,
)
from nextspeaker.plan.plan import DEFAULT_PROVIDER, Plan
from nextspeaker.runtime.stored_graphs import StoredGraphs
from nextspeaker.stores.protocol import Store


class Catalog:
    def __init__(self, store: Store, config: Config, served: Iterable[CompiledGraph]) -> None:
        """`served` are the engine's own `graphs`."""
        self._config = config
        self._store = store
        self.stored = StoredGraphs(store)
        self.serve(served)

    def serve(self, graphs: Iterable[CompiledGraph]) -> None:
        """In place of those served so far, whose conversations find their plans in the store."""
        served: dict[str, CompiledGraph] = {}
        for graph in graphs:
            if served.setdefault(name := graph.plan.name, graph) is not graph:
                message = f"two graphs are named {quoted(name)}; set `name` in one of them"
                raise InvalidInputError(message, "DUPLICATE_GRAPH", graph=name)
        self.served = served
        self._served_plans = {
            plan.version: plan for graph in self.served.values() for plan in graph.plan.family
        }

    async def named(self, tenant: str, name: str) -> CompiledGraph:
        if name in self._served_to(tenant):
            return self.served[name]
        if version := (await self._store.graph_names(tenant, name)).get(name):
            return await self.stored.get(tenant, version)
        advice = suggest(name, await self.names(tenant))
        raise NotFoundError(
            f"unknown graph {quoted(name)}; {advice}", "GRAPH_NOT_FOUND", graph=name
        )

    async def names(self, tenant: str) -> list[str]:
        return sorted({*self._served_to(tenant), *await self._store.graph_names(tenant)})

    async def plan_of(self, state: State) -> Plan:
        """The plan that a conversation runs on as of `state`, whatever its file says now."""
        version = state.graph_version
        return self._served_plans.get(version) or await self.plan_at(state.tenant, version)

    async def plan_at(self, tenant: str, version: str) -> Plan:
        return self._served_plans.get(version) or (await self.stored.get(tenant, version)).plan

    async def earlier_plans(self, state: State) -> dict[str, Plan]:
        """Those that a conversation has been moved from, by version."""
        versions = (change.previous_version for change in state.graph_changes)
        return {version: await self.plan_at(state.tenant, version) for version in versions}

    async def put(self, tenant: str, yaml: str) -> CompiledGraph:
        graph = await self.compile_untrusted(tenant, yaml)
        if (name := graph.plan.name) in self._served_to(tenant):
            message = f"graph {quoted(name)} is the operator's, and cannot be replaced"
            raise AlreadyExistsError(message, "GRAPH_FROM_DISK", graph=name)
        await self.stored.save_as(tenant, graph, name)
        return graph

    async def compile_untrusted(self, tenant: str, yaml: str) -> CompiledGraph:
        """Compile text that anyone may have written. It can name only what is offered by name.

        The children are fetched here, between the two halves that run in threads. A thread that
        waited for them would hold the place that decoding them needs.
        """
        report, limits, offer = Report("graph"), self._config.input_limits, self._offer(tenant)
        spec = await GRAPHS.run(read_untrusted_spec, yaml, report, limits, offer)
        speakers = itertools.islice(spec.speakers.values(), limits.speakers)
        found: dict[str, CompiledGraph | NextspeakerError] = {}
        for name in dict.fromkeys(it.graph for it in speakers if it.kind == "graph" and it.graph):
            found[name] = await self._child(tenant, name, parent=spec.name)

        def find_child(_speaker: str, name: str) -> CompiledGraph:
            if isinstance(child := found[name], NextspeakerError):
                raise child
            return child

        return await GRAPHS.run(compile_graph, spec, report, limits, find_child, yaml=yaml)

    async def _child(self, tenant: str, name: str, parent: str) -> CompiledGraph | NextspeakerError:
        """An error that is the graph's fault is returned, to be reported with its line."""
        if name == parent:
            return includes_itself(parent)
        try:
            child = await self.named(tenant, name)
        except NotFoundError as error:
            return error
        is_circle = any(plan.name == parent for plan in child.plan.family)
        return includes_itself(parent) if is_circle else child

    def _offer(self, tenant: str) -> Offer:
        config, only = self._config, self._config.tenant(tenant)
        return Offer(
            _offered(dict.fromkeys([DEFAULT_PROVIDER, *config.providers]), only.providers),
            _offered(config.functions, only.functions),
            {name: config.tools[name] for name in _offered(config.tools, only.tools)},
            _offered(config.remotes, only.remotes),
        )

    def _served_to(self, tenant: str) -> Collection[str]:
        return _offered(self.served, self._config.tenant(tenant).graphs)


def _offered(names: Collection[str], only: Collection[str] | None) -> Collection[str]:
    return names if only is None else [name for name in names if name in only]
