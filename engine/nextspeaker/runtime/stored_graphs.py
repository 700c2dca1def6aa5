"""The graphs in a store, by version. They are decoded, and never compiled or checked again."""

import dataclasses
from collections import OrderedDict
from typing import TypeVar

from msgspec.structs import replace

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.compiler import warnings_about
from nextspeaker.base.effort import QUICK_STEPS, spend
from nextspeaker.base.off_loop import GRAPHS, without_stalling
from nextspeaker.base.text import well_formed
from nextspeaker.errors import NotFoundError
from nextspeaker.plan import format_1
from nextspeaker.plan.codec import decode_plan, encode_plan
from nextspeaker.plan.plan import Plan
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.records import StoredGraph

_CACHED_VERSIONS = 256
_BYTES_A_STEP = 10
_CACHED_BYTES = 64 * 2**20  # as they are stored; decoded, they take a few times that
_ALWAYS_CACHED = 8  # however large, or conversations on two graphs would decode one for each turn

_Key = tuple[str, str]  # a tenant and a version
_Value = TypeVar("_Value")


class StoredGraphs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._graphs: OrderedDict[_Key, CompiledGraph] = OrderedDict()
        self._sizes: dict[_Key, int] = {}
        self._saved_folders: OrderedDict[_Key, str] = OrderedDict()

    async def get(self, tenant: str, version: str) -> CompiledGraph:
        key = tenant, version
        if (graph := self._graphs.get(key)) is None:
            graph, size = await self._read(tenant, version)
            graph = self._graphs.get(key, graph)  # another task may have read it meanwhile
            self._cache(key, graph, size)
        self._graphs.move_to_end(key)
        return graph

    async def with_warnings(self, tenant: str, graph: CompiledGraph) -> CompiledGraph:
        if graph.warnings is not None:
            return graph
        warnings = await GRAPHS.run(warnings_about, graph)
        linted = dataclasses.replace(graph, warnings=warnings)
        key = tenant, graph.plan.version
        self._cache(key, linted, self._sizes.get(key) or _size_of(_row_of(graph)))
        return linted

    async def save(self, tenant: str, graph: CompiledGraph) -> None:
        """Make sure that the store has this graph and its children."""
        for one in graph.family:
            key = tenant, one.plan.version
            if self._saved_folders.get(key) != one.folder and not one.from_store:
                await self._store.store_graph(tenant, _row_of(one))
                self._graphs.pop(key, None)
            _keep(self._saved_folders, key, one.folder)

    async def save_as(self, tenant: str, graph: CompiledGraph, name: str) -> None:
        for child in graph.children.values():
            await self.save(tenant, child)
        await self._store.store_graph(tenant, row := _row_of(graph), name)
        _keep(self._saved_folders, (tenant, graph.plan.version), graph.folder)
        self._cache((tenant, graph.plan.version), graph, _size_of(row))

    def _cache(self, key: _Key, graph: CompiledGraph, size: int) -> None:
        _keep(self._graphs, key, graph)
        self._sizes = {it: size if it == key else self._sizes[it] for it in self._graphs}
        while len(self._graphs) > _ALWAYS_CACHED and sum(self._sizes.values()) > _CACHED_BYTES:
            del self._sizes[self._graphs.popitem(last=False)[0]]

    async def _read(self, tenant: str, version: str) -> tuple[CompiledGraph, int]:
        if (row := await self._store.stored_graph(tenant, version)) is None:
            raise NotFoundError(f"the store has lost graph version {version}", "GRAPH_NOT_FOUND")
        plan = await without_stalling(_plan_in, row)
        children = {
            name: await self.get(tenant, speaker.child_version)
            for name, speaker in plan.speakers.items()
            if speaker.child_version
        }
        plans = {name: child.plan for name, child in children.items()}
        graph = CompiledGraph(
            plan=replace(plan, version=version, children=plans),
            children=children,
            definition=row.definition,
            yaml=row.yaml,
            folder=row.folder,
            from_store=True,
        )
        return graph, _size_of(row)


def _row_of(graph: CompiledGraph) -> StoredGraph:
    plan, yaml = graph.plan, well_formed(graph.yaml)
    return StoredGraph(plan.version, graph.definition, yaml, graph.folder, encode_plan(plan))


def _size_of(row: StoredGraph) -> int:
    return len(row.definition) + len(row.yaml) + len(row.plan or b"")


def _plan_in(row: StoredGraph) -> Plan:
    if row.plan is None:
        spend(QUICK_STEPS + 1)  # a few keys may stand for a great many edges
        return format_1.upgrade(row.definition)
    spend(len(row.plan) // _BYTES_A_STEP)
    return decode_plan(row.plan)


def _keep(cache: OrderedDict[_Key, _Value], key: _Key, value: _Value) -> _Value:
    """Drops the entry that was used longest ago, if the cache is full."""
    cache[key] = value
    cache.move_to_end(key)
    if len(cache) > _CACHED_VERSIONS:
        cache.popitem(last=False)
    return value
