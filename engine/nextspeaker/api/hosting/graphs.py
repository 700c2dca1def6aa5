"""Loading and drawing graphs, with no engine."""

from nextspeaker.analysis.citations import findings_of, labels_as_text, news_of, place_of
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.analysis.export import Export
from nextspeaker.analysis.member_order import member_of
from nextspeaker.analysis.notations import dot, mermaid
from nextspeaker.analysis.transcript_order import TranscriptOrder
from nextspeaker.authoring.cautions import CAUTIONS
from nextspeaker.authoring.graph import Graph, compiled_of, graph_of
from nextspeaker.authoring.loading import GraphFiles
from nextspeaker.authoring.schema import graph_schema
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.schemas import portable, stated_types
from nextspeaker.conversation.queued_posts import may_queue
from nextspeaker.errors import Problem
from nextspeaker.plan.output import Output, validator_for
from nextspeaker.plan.plan import Plan

__all__ = [
    "CAUTIONS",
    "Export",
    "Output",
    "Plan",
    "TranscriptOrder",
    "diagram_of",
    "dot",
    "findings_of",
    "graph_schema",
    "labels_as_text",
    "load_graph",
    "may_queue",
    "member_of",
    "mermaid",
    "news_of",
    "place_of",
    "plan_of",
    "portable",
    "stated_types",
    "validator_for",
    "warnings_with_children",
]


def load_graph(path: str, limits: InputLimits) -> Graph:
    """Like `Graph.load`, within a config's limits."""
    return graph_of(GraphFiles(limits).load(path))


def plan_of(graph: Graph) -> Plan:
    return compiled_of(graph).plan


def warnings_with_children(graph: Graph) -> list[Problem]:
    return [warning for one in compiled_of(graph).family for warning in one.warnings or ()]
