"""A graph's versions, and the edges that its latest conversations took. No log is read."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime

from nextspeaker.analysis.stats import REACH_END, Stats
from nextspeaker.api.engine import Engine
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.conversation.state import State
from nextspeaker.plan.names import END
from nextspeaker.stores.records import ConversationQuery

__all__ = ["LATEST", "CompiledGraph", "Traffic", "graph_named", "traffic_of"]

LATEST = 1000  # so many conversations are counted
_READ_AT_ONCE = 100


@dataclass(slots=True)
class Traffic:
    """Of the conversations that are now on one version."""

    last_started: datetime
    conversations: int = 0
    open: int = 0
    edges: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, state: State) -> None:
        self.conversations += 1
        self.open += not state.end_reason
        for source, targets in state.taken.items():
            self.edges.update({(source, target): count for target, count in targets.items()})
        if state.end_reason in REACH_END:
            self.edges[state.speaker, END] += 1

    @property
    def path(self) -> Stats:
        """For a drawing."""
        return Stats(conversations=self.conversations, edges=self.edges)


async def traffic_of(engine: Engine, graph: str) -> dict[str, Traffic]:
    """By version, with the one last started first. Forks are left out, since they copy a past."""
    versions: dict[str, Traffic] = {}
    query = ConversationQuery(limit=_READ_AT_ONCE, graph=graph, forked_from="")
    for _ in range(LATEST // _READ_AT_ONCE):
        rows = await engine._runtime.store.list_conversations(engine._tenant, query)
        for state in filter(None, (row.state for row in rows)):
            versions.setdefault(state.graph_version, Traffic(state.create_time)).add(state)
        if len(rows) < query.limit:
            break
        query = replace(query, before=rows[-1].position)
    return versions


async def graph_named(engine: Engine, name: str, version: str = "") -> CompiledGraph:
    """With its warnings. A `version` must be one that `traffic_of` gave for that name."""
    stored = engine._runtime.catalog.stored
    graph = await (stored.get(engine._tenant, version) if version else engine._graph(name))
    return await stored.with_warnings(engine._tenant, graph)
