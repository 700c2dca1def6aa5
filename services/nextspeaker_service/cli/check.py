"""`nextspeaker check`, and loading graph files for the other commands."""

from collections.abc import Iterable
from pathlib import Path

from nextspeaker import Graph, GraphError, InvalidInputError, Problem
from nextspeaker.config import load_config
from nextspeaker.input_limits import InputLimits
from nextspeaker.text import counted, printable


def check_files(paths: Iterable[str], config: str | None) -> int:
    limits, failed = load_config(config)[0].input_limits, False
    for path in graph_files(paths, config):
        try:
            graph = Graph.from_file(path, limits)
        except GraphError as error:
            print(printable(str(error)))
            failed = True
            continue
        edges = sum(map(len, graph.edges.values()))
        summary = (
            f"{path}: ok ({counted(len(graph.speakers), 'speaker')}, {counted(edges, 'edge')})"
        )
        print(printable("\n".join([*map(str, graph.warnings), summary])))
    return int(failed)


def load_graphs(paths: Iterable[str], config: str | None, limits: InputLimits) -> list[Graph]:
    """All of them, or a GraphError with the problems of all."""
    graphs: list[Graph] = []
    problems: list[Problem] = []
    for path in graph_files(paths, config):
        try:
            graphs.append(Graph.from_file(path, limits))
        except GraphError as error:
            problems += error.problems
    if problems:
        raise GraphError(problems)
    return graphs


def graph_files(paths: Iterable[str], config: str | None) -> list[str]:
    """A folder stands for the YAML files in it, other than hidden ones and the config."""
    files = []
    for path in paths:
        if not Path(path).is_dir():
            files.append(path)
            continue
        try:
            entries = sorted(Path(path).iterdir())
        except OSError as error:
            raise InvalidInputError(f"cannot read {path}: {error.strerror}", "UNREADABLE") from None
        files += [
            str(file)
            for file in entries
            if file.suffix.lower() in (".yaml", ".yml")
            and not file.name.startswith(".")
            and not (config and file.resolve() == Path(config).resolve())
        ]
    return files
