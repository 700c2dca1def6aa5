"""The graph that a batch runs: from a file, or on a server."""

from typing import Any, NamedTuple

from nextspeaker import Graph, RefusedError
from nextspeaker.api.hosting import quoted
from nextspeaker.api.hosting.batches import variables_declared_in
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker_service.cli.batch.summary import tell
from nextspeaker_service.cli.settings import Settings, is_graph_file
from nextspeaker_service.cli.sources import Source


class Target(NamedTuple):
    graph: Graph | str  # as `create` takes it
    version: str
    variables: dict[str, Any]  # their defaults


def graph_in_file(path: str, settings: Settings) -> Target:
    graph = settings.load_graph(path)
    for warning in graph.warnings:
        tell(str(warning))
    return Target(graph, graph.version, plan_of(graph).variables)


async def graph_on_server(server: Source, name_or_path: str, settings: Settings) -> Target:
    """A file stands for the server's graph of its name, which must then be the same graph."""
    if not is_graph_file(name_or_path):
        info = await server.get_graph(name_or_path)
        # One that was built in Python has no text. The server still checks each row's variables.
        variables = variables_declared_in(info.yaml, settings.limits) if info.yaml else {}
        return Target(info.name, info.version, variables)
    graph = settings.load_graph(name_or_path)
    if (await server.get_graph(graph.name)).version != graph.version:
        message = (
            f"the server's graph {quoted(graph.name)} differs from {name_or_path}; "
            "have it serve this file, or give the name alone to run the one that it has"
        )
        raise RefusedError(message, "GRAPH_DIFFERS")
    return Target(graph.name, graph.version, plan_of(graph).variables)
