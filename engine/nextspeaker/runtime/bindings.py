"""Which code a conversation runs.

A plan only names functions, and two graphs with the same plan may mean different ones: they lie in
different folders, or hold different closures. So each conversation records its own graph's
bindings when it starts, and they are found again from that record, in this order:

1. The very graph that started it, if that holds function objects and is alive in this process.
   After a restart, a caller who gives the graph again for that conversation stands in for it.
2. The engine's own graph of that name. It is used if the conversation was started on such a graph,
   so that a project can be deployed elsewhere. It is also used if the recorded folder is gone, or
   if the function objects are.
3. The recorded folder.
4. The folder that a graph of the same version was last started from.
"""

import os
import secrets
from collections import Counter, deque
from collections.abc import Iterable
from functools import lru_cache
from weakref import WeakKeyDictionary, WeakValueDictionary

from nextspeaker.authoring.compiled import Bindings, CompiledGraph
from nextspeaker.conversation.bindings_record import BindingsRecord, BoundGraph
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address, State
from nextspeaker.plan.plan import Plan
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.reading import state_of
from nextspeaker.tools.functions import object_only

_RECENT_GRAPHS = 256
_NO_BINDINGS = Bindings()


class BindingsFinder:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._store = store
        self._catalog = catalog
        self.note_served()
        self._records: WeakKeyDictionary[Bindings, BindingsRecord] = WeakKeyDictionary()
        self._by_objects_key: WeakValueDictionary[str, Bindings] = WeakValueDictionary()
        # These two keep function objects alive: while their conversation goes on, and for a while
        # after it, in case it is forked.
        self._in_use: dict[Address, Bindings] = {}
        self._recent: deque[Bindings] = deque(maxlen=_RECENT_GRAPHS)
        self._in_folder = lru_cache(_RECENT_GRAPHS)(lambda folder: Bindings(folder=folder))

    def note_served(self) -> None:
        """Call it whenever the catalog serves other graphs."""
        served = self._catalog.served.values()
        self._served = {graph.bindings for graph in served}
        self._served_children = _children_by_name(served)

    def record_for(self, graph: CompiledGraph) -> BindingsRecord | None:
        """What a new conversation on this graph stores."""
        if not graph.plan.names_code:
            return None
        if (bindings := graph.bindings) not in self._records:
            has_objects = any(one.functions for one in graph.family)
            key = secrets.token_hex(8) if has_objects else ""
            self._records[bindings] = BindingsRecord(graphs=self._listed(bindings), objects_key=key)
            if key:
                self._by_objects_key[key] = bindings
        return self._records[bindings]

    def bind_again(self, state: State, graph: CompiledGraph) -> None:
        """A caller says that the conversation is on this graph, whose objects may be needed."""
        key = state.bindings.objects_key if state.bindings and not state.parent_id else ""
        if key and state.graph_version == graph.plan.version and not state.end_reason:
            self._in_use[state.address] = self._by_objects_key.setdefault(key, graph.bindings)

    async def find(self, state: State, plan: Plan) -> Bindings:
        if not plan.names_code:
            return _NO_BINDINGS
        record = await self._record_of(state)
        recorded = record.graphs[-1]
        found = self._by_objects_key.get(record.objects_key) or self._namesake(recorded, record)
        for speaker in record.path:
            recorded = record.graphs[recorded.children[speaker]]
            found = found and found.children.get(speaker)
            if not (found and found.graph == recorded.name):  # the parent was edited, or is absent
                found = self._namesake(recorded, record)
        if found:
            return found
        if recorded.object_only:
            return Bindings(folder=recorded.folder, lost=recorded.object_only)
        if not _is_gone(recorded.folder):
            return self._in_folder(recorded.folder)
        return (await self._catalog.stored.get(state.tenant, state.graph_version)).bindings

    def on_commit(self, decision: Decision) -> None:
        state = decision.state
        if state.end_reason:
            self.forget(state.address)
        elif state.bindings and (held := self._by_objects_key.get(state.bindings.objects_key)):
            self._in_use[state.address] = held

    def forget(self, address: Address) -> None:
        if (held := self._in_use.pop(address, None)) and held not in self._recent:
            self._recent.append(held)

    async def _record_of(self, state: State) -> BindingsRecord:
        """Format 1 recorded none, so one is made from the stored graph of the outermost parent."""
        if state.bindings:
            return state.bindings
        if state.parent_id:
            parent = await state_of(self._store, Address(state.tenant, state.parent_id))
            return (await self._record_of(parent)).of_child(parent.speaker)
        graph = await self._catalog.stored.get(state.tenant, state.graph_version)
        return BindingsRecord(graphs=self._listed(graph.bindings))

    def _listed(self, top: Bindings) -> tuple[BoundGraph, ...]:
        places: dict[Bindings, int] = {}
        graphs: list[BoundGraph] = []

        def place_of(bindings: Bindings) -> int:
            if bindings not in places:
                graph = BoundGraph(
                    name=bindings.graph,
                    folder=bindings.folder,
                    follows_name=bindings in self._served or bindings.from_store,
                    children={name: place_of(it) for name, it in bindings.children.items()},
                    object_only=object_only(bindings),
                )
                places[bindings] = len(graphs)
                graphs.append(graph)
            return places[bindings]

        place_of(top)
        return tuple(graphs)

    def _namesake(self, recorded: BoundGraph, record: BindingsRecord) -> Bindings | None:
        served = self._catalog.served.get(recorded.name)
        if recorded.follows_name:
            return served.bindings if served else self._served_children.get(recorded.name)
        is_gone = record.objects_key or _is_gone(recorded.folder)
        return served.bindings if served and is_gone else None


def _children_by_name(served: Iterable[CompiledGraph]) -> dict[str, Bindings]:
    """Leaves out a name that several graphs have, since it does not say which code is meant."""
    family = dict.fromkeys(one.bindings for graph in served for one in graph.family)
    uses = Counter(bindings.graph for bindings in family)
    return {bindings.graph: bindings for bindings in family if uses[bindings.graph] == 1}


def _is_gone(folder: str) -> bool:
    return bool(folder) and not os.path.isdir(folder)
