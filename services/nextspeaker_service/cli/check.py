"""`nextspeaker check`, and loading graph files for the other commands."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from nextspeaker import Graph, GraphError, InvalidInputError, Problem
from nextspeaker.authoring.config.schema import load_config
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import counted, printable


def check_files(paths: Iterable[str], config: str | None, *, strict: bool, as_json: bool) -> int:
    limits, failed = load_config(config)[0].input_limits, False
    if not (files := graph_files(paths, config)):
        raise InvalidInputError("there is no .yaml or .yml file to check", "NO_GRAPHS")
    for path in files:
        try:
            graph = Graph.from_file(path, limits)
        except GraphError as error:
            problems, summary = error.problems, ""
        else:
            problems = tuple(it for one in graph.family for it in one.warnings)
            summary = "" if strict and problems else f"{path}: ok ({_size(graph)})"
        failed |= not summary
        for problem in problems:
            print(json.dumps(msgspec.to_builtins(problem)) if as_json else printable(str(problem)))
        if summary and not as_json:
            print(printable(summary))
    return int(failed)


def _size(graph: Graph) -> str:
    edges, rules = sum(map(len, graph.edges.values())), len(graph.spec.rules)
    proved = f", {counted(rules, 'rule')} proved" if rules else ""
    return f"{counted(len(graph.speakers), 'speaker')}, {counted(edges, 'edge')}{proved}"


def load_graph(path: str, config: str | None) -> Graph:
    return Graph.from_file(path, load_config(config)[0].input_limits)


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
