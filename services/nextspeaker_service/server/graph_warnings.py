"""What a server logs about a graph that it is about to serve."""

from nextspeaker import Graph, RefusedError
from nextspeaker.api.hosting.serving import Host, logger


def warn_about(graph: Graph, host: Host) -> None:
    """A missing key does not stop the server, since its other graphs may need none."""
    for warning in graph.warnings:
        logger().warning("graph has a warning", graph=graph.name, problem=str(warning))
    try:
        host.check_models(graph)
    except RefusedError as error:
        if error.reason == "UNKNOWN_PROVIDER":
            raise
        logger().warning("graph cannot run", graph=graph.name, cause=str(error))
