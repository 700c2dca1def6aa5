"""What the page of one graph shows, and what the form that starts it asks for."""

from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from nextspeaker import NotFoundError
from nextspeaker.api.hosting import quoted, well_formed
from nextspeaker.api.hosting.graphs import Plan, rules_of
from nextspeaker.api.hosting.serving import spend, without_stalling
from nextspeaker.api.hosting.traffic import (
    LATEST,
    CompiledGraph,
    Traffic,
    graph_named,
    traffic_of,
)
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.doors.console.caller import GET_GRAPH, LIST
from nextspeaker_service.doors.console.drawings import Drawings

_MOST_EDGES = 500


class _Version(NamedTuple):
    graph: CompiledGraph
    current: str  # the version that new conversations get
    traffic: dict[str, Traffic]  # of every version


async def variables(admitted: Admission, query: QueryParams) -> dict[str, Any]:
    admitted.check(GET_GRAPH)
    plan = (await graph_named(admitted.engine, query.get("name", ""))).plan
    return {"variables": plan.variables, "task": plan.task}


async def describe(admitted: Admission, query: QueryParams) -> dict[str, Any]:
    described = await without_stalling(_described, await _version(admitted, query))
    return described | {"counted": LATEST if admitted.may(LIST) else 0}


async def drawing(drawings: Drawings, admitted: Admission, query: QueryParams) -> dict[str, Any]:
    graph, _, traffic = await _version(admitted, query)
    return await drawings.of(graph.plan, traffic.get(graph.plan.version))


async def _version(admitted: Admission, query: QueryParams) -> _Version:
    """Traffic is about all of a tenant's conversations, so it is for those who may list them."""
    admitted.check(GET_GRAPH)
    engine, name, version = admitted.engine, query.get("name", ""), query.get("version", "")
    current = await graph_named(engine, name)
    traffic = await traffic_of(engine, name) if admitted.may(LIST) else {}
    if version in ("", current.plan.version):
        return _Version(current, current.plan.version, traffic)
    if version not in traffic:
        message = f"no recent conversation on {quoted(name)} has the version {quoted(version)}"
        raise NotFoundError(message, "GRAPH_NOT_FOUND")
    return _Version(await graph_named(engine, name, version), current.plan.version, traffic)


def _described(version: _Version) -> dict[str, Any]:
    graph, current, traffic = version
    plan, edges = graph.plan, _edges(graph.plan, traffic.get(graph.plan.version))
    versions = {current: {"conversations": 0, "open": 0}} | {
        name: {"conversations": it.conversations, "open": it.open, "last_started": it.last_started}
        for name, it in traffic.items()
    }
    return {
        "name": plan.name,
        "description": plan.description,
        "version": plan.version,
        "versions": [
            {"version": name, "is_current": name == current, **it} for name, it in versions.items()
        ],
        "speakers": [
            {"name": name, "kind": it.kind, "description": it.description}
            for name, it in plan.speakers.items()
        ],
        "edges": edges[:_MOST_EDGES],
        "more_edges": len(edges[_MOST_EDGES:]),
        "rules": rules_of(graph),
        "warnings": [
            {"line": it.line, "message": it.message, "suggestion": it.suggestion}
            for it in graph.warnings or ()
        ],
        "yaml": well_formed(graph.yaml),
    }


def _edges(plan: Plan, traffic: Traffic | None) -> list[dict[str, Any]]:
    """The busiest first. An edge to END that nobody wrote is left out until it is taken."""
    spend(5 * sum(map(len, plan.edges.values())))
    counts = traffic.edges if traffic else {}
    edges = [
        {
            "from": source,
            "to": target,
            "count": counts.get((source, target), 0),
            "conditions": [{"when": it.when, "max": it.max} for it in ways],
        }
        for source, targets in plan.edges.items()
        for target, ways in targets.items()
        if not ways[0].implied or (source, target) in counts
    ]
    return sorted(edges, key=lambda it: it["count"], reverse=True)
