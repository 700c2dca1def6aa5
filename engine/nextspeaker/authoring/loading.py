"""Compiling graph files, with the files that they include."""

from nextspeaker.authoring import files
from nextspeaker.authoring.case_files import holds_cases
from nextspeaker.authoring.children import FindChild, includes_itself, too_deep
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.compiler import compile_graph, read_document, read_spec
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.instruction_files import include_files
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.input_limits import DEFAULT_LIMITS, InputLimits
from nextspeaker.base.text import quoted
from nextspeaker.errors import GraphError


class GraphFiles:
    """Loads each file once, however many speakers name it."""

    def __init__(self, limits: InputLimits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self._loading: list[str] = []
        self._loaded: dict[str, CompiledGraph | GraphError] = {}
        self.paths: set[str] = set()  # of every file that it has tried to read

    def load(self, path: files.AnyPath) -> CompiledGraph:
        if (key := files.identity(path)) in self._loading:
            raise includes_itself(str(path))
        if len(self._loading) > self._limits.child_depth:
            raise too_deep(self._limits.child_depth)
        if key not in self._loaded:
            self._loading.append(key)
            try:
                self._loaded[key] = self._read(path)
            except GraphError as error:
                self._loaded[key] = error
            self._loading.pop()
        if isinstance(found := self._loaded[key], GraphError):
            raise found
        return found

    def parse(
        self, yaml: str, report: Report, default_name: str, folder: str = ""
    ) -> CompiledGraph:
        document = read_document(yaml, report, self._limits, default_name)
        self.paths.update(include_files(document, folder, report, self._limits.graph_bytes))
        spec = read_spec(document, report)
        check_folders(spec, folder, report)
        return compile_graph(
            spec, report, self._limits, self.finder(folder), yaml=yaml, folder=folder
        )

    def finder(self, folder: str) -> FindChild:
        """Finds the children that a graph in `folder` names by their paths."""
        return lambda _speaker, path: self.load(files.beside(folder, path))

    def _read(self, path: files.AnyPath) -> CompiledGraph:
        self.paths.add(str(path))
        report = Report(str(path))
        if holds_cases(path):
            advice = "run it with `nextspeaker test`"
            report.error(0, "not_a_graph", "this file holds test cases, and no graph", advice)
            raise GraphError(report.problems)
        if (file := files.read_file(path, self._limits.graph_bytes, report)) is None:
            raise GraphError(report.problems)
        return self.parse(file.text, report, file.stem, file.folder)


def check_folders(spec: GraphSpec, folder: str, report: Report) -> None:
    """Their files are not read here, and are no part of the graph's version."""
    for name, collection in spec.knowledge.items():
        if collection.path and not files.exists(path := files.beside(folder, collection.path)):
            message, advice = (
                f"there is no folder {quoted(path)}",
                "a path starts at the graph's file",
            )
            report.error(("knowledge", name, "path"), "unreadable", message, advice)
