"""Loading and drawing graphs, with no engine."""

import msgspec

from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.analysis.notations import dot, mermaid
from nextspeaker.authoring.case_files import holds_cases
from nextspeaker.authoring.cautions import CAUTIONS
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.graph import Graph, compiled_of, graph_of
from nextspeaker.authoring.loading import GraphFiles
from nextspeaker.authoring.schema import graph_schema
from nextspeaker.base.effort import spend
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.schemas import portable, stated_types
from nextspeaker.errors import Problem
from nextspeaker.plan.output import Output, validator_for
from nextspeaker.plan.plan import Plan

__all__ = [
    "CAUTIONS",
    "GraphFiles",
    "Output",
    "Plan",
    "compiled_of",
    "diagram_of",
    "dot",
    "graph_of",
    "graph_schema",
    "holds_cases",
    "load_graph",
    "mermaid",
    "plan_of",
    "portable",
    "rules_of",
    "stated_types",
    "validator_for",
    "warnings_with_children",
]


class _Definition(msgspec.Struct):
    rules: list[dict[str, str | None]] = []


def rules_of(graph: CompiledGraph) -> list[dict[str, str | None]]:
    """As they were written. The plan lacks those that are about tools."""
    spend(len(graph.definition) // 100)
    return msgspec.json.decode(graph.definition, type=_Definition).rules


def load_graph(path: str, limits: InputLimits) -> Graph:
    """Like `Graph.load`, within a config's limits."""
    return graph_of(GraphFiles(limits).load(path))


def plan_of(graph: Graph) -> Plan:
    return compiled_of(graph).plan


def warnings_with_children(graph: Graph) -> list[Problem]:
    return [warning for one in compiled_of(graph).family for warning in one.warnings or ()]
