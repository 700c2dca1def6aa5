"""The public face of a compiled graph."""

from collections.abc import Mapping
from typing import Any

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.compiler import compile_graph, document_of, read_spec
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.files import AnyPath
from nextspeaker.authoring.instruction_files import include_files
from nextspeaker.authoring.loading import GraphFiles, check_folders
from nextspeaker.authoring.objects import Objects
from nextspeaker.authoring.renaming import renamed
from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker.errors import Problem

_OUTPUT_KEYS = ("output", "output_schema")


class Graph:
    """Speakers, and the handoffs allowed between them. A graph never changes.

    The constructor takes a graph file's keys. A function or a Graph may stand for a speaker, and a
    function for a tool. It raises GraphError with every problem, as `load` and `parse` do.
    """

    def __init__(self, *, speakers: Mapping[str, Any], name: str = "graph", **keys: Any) -> None:
        self._compiled = _compile({"name": name, "speakers": speakers, **keys}, Objects(Graph))

    @classmethod
    def load(cls, path: AnyPath) -> "Graph":
        """Read a graph file."""
        return graph_of(GraphFiles().load(path))

    @classmethod
    def parse(cls, yaml: str) -> "Graph":
        """Like `load`, for text. It is trusted as a file is: `call` may name any function."""
        return graph_of(GraphFiles().parse(yaml, Report("<graph>"), default_name="graph"))

    @classmethod
    def chat(cls, instructions: str = "", **keys: Any) -> "Graph":
        """A person, "user", and a model, "assistant", in turn. `keys` are the model speaker's."""
        return cls(
            name="chat",
            speakers={
                "user": {"kind": "human"},
                "assistant": {"instructions": instructions, **keys},
            },
            routing={"hints": False},
        )

    def with_speaker(self, speaker: str, /, *, name: str = "", **keys: Any) -> "Graph":
        """A copy in which one speaker has another name, or other keys such as `instructions`."""
        original, roster = self._compiled, self._compiled.plan.roster
        old, document = roster.require(speaker), document_of(original)
        if keys.keys() & _OUTPUT_KEYS:  # either replaces the other
            document["speakers"][old] |= dict.fromkeys(_OUTPUT_KEYS)
        document["speakers"][old] |= keys
        objects = Objects(Graph)
        objects.functions |= original.functions
        objects.graphs |= {
            name if name and key == old else key: graph_of(child)
            for key, child in original.children.items()
            if key != old or "graph" not in keys
        }
        document = renamed(document, roster, old, name) if name else document
        return graph_of(_compile(document, objects, original.folder))

    @property
    def name(self) -> str:
        return self._compiled.plan.name

    @property
    def version(self) -> str:
        """A hash of what the graph means. Its layout and comments do not count."""
        return self._compiled.plan.version

    @property
    def start(self) -> str:
        return self._compiled.plan.start

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(self._compiled.plan.speakers)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return self._compiled.warnings or ()

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}, version {self.version[:8]}>"


def graph_of(compiled: CompiledGraph) -> Graph:
    graph = Graph.__new__(Graph)  # its constructor would compile it again
    graph._compiled = compiled
    return graph


def compiled_of(graph: Graph) -> CompiledGraph:
    return graph._compiled


def _compile(keys: Mapping[str, Any], objects: Objects[Graph], folder: str = "") -> CompiledGraph:
    report, on_disk = Report("<graph>"), GraphFiles().finder(folder)
    report.document = objects.document(keys)
    include_files(report.document, folder, report, DEFAULT_LIMITS.graph_bytes)

    def find_child(speaker: str, path: str) -> CompiledGraph:
        given = objects.graphs.get(speaker)
        return compiled_of(given) if given else on_disk(speaker, path)

    spec = read_spec(report.document, report)
    check_folders(spec, folder, report)
    return compile_graph(
        spec, report, DEFAULT_LIMITS, find_child, folder=folder, functions=objects.functions
    )
