"""Which of a graph's edges its cases have taken."""

from msgspec import Struct

from nextspeaker.authoring import files
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.compiler import read_document, read_spec
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import line_of
from nextspeaker.authoring.edges import places_of_edges
from nextspeaker.authoring.groups import Groups
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.testing.cast import Cast
from nextspeaker.testing.outcome import Run
from nextspeaker.testing.suite import Suite


class UntakenEdge(Struct, frozen=True):
    source: str
    target: str
    line: int


class GraphCoverage(Struct, frozen=True, kw_only=True, tag="coverage", tag_field="kind"):
    graph: str
    edges: int
    covered: int
    percent: float
    uncovered: list[UntakenEdge]


class Coverage:
    """Over all test files. A child's edges count where a test file has that graph as its own."""

    def __init__(self, limits: InputLimits) -> None:
        self._limits = limits
        self._suites: dict[str, Suite] = {}
        self._taken: set[tuple[str, str, str]] = set()  # the plan's version, source and target

    def add(self, suite: Suite, runs: list[Run]) -> None:
        self._suites.setdefault(files.identity(suite.graph_file), suite)
        cast = Cast(suite.graph.plan)
        parts = {str(it): it for it in cast.parts}
        for turn in (turn for run in runs for turn in run.turns if turn.next):
            place, name = parts[turn.speaker]
            self._taken.add((cast.plans[place].version, name, turn.next))

    def by_graph(self) -> list[GraphCoverage]:
        return [self._of(it.graph_file, it.graph) for it in self._suites.values()]

    def _of(self, file: str, graph: CompiledGraph) -> GraphCoverage:
        lines = _lines_of_edges(graph, self._limits)
        uncovered = [
            UntakenEdge(*edge, line)
            for edge, line in lines.items()
            if (graph.plan.version, *edge) not in self._taken
        ]
        covered = len(lines) - len(uncovered)
        return GraphCoverage(
            graph=file,
            edges=len(lines),
            covered=covered,
            percent=100 * covered / len(lines) if lines else 100.0,
            uncovered=sorted(uncovered, key=lambda it: it.line),
        )


def _lines_of_edges(graph: CompiledGraph, limits: InputLimits) -> dict[tuple[str, str], int]:
    """Without the edges to END that the author did not write."""
    plan, report = graph.plan, Report("")
    spec = read_spec(read_document(graph.yaml, report, limits, plan.name), report)
    places = places_of_edges(spec, plan.roster, Groups(spec, plan.roster))
    return {
        (source, target): line_of(report.document, where)
        for (source, target), where in places.items()
        if target in plan.edges[source]
    }
