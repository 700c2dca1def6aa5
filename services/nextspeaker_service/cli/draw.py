"""`nextspeaker draw`."""

import sys

from nextspeaker import InvalidInputError
from nextspeaker.analysis import notations
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.analysis.stats import Stats
from nextspeaker_service.cli.check import load_graph
from nextspeaker_service.svg import svg


async def draw(path: str, format: str, conversation_id: str, store: str, config: str | None) -> int:
    graph, stats = load_graph(path, config) if path else None, None
    if conversation_id:
        from nextspeaker_service.cli.stores import archive

        async with archive(store) as source:
            state, stats = await source.conversation(conversation_id), Stats(count_copies=True)
            graph = graph or await source.graph(state)
            async for event in source.log(state):
                stats.add(event)
    if graph is None:
        raise InvalidInputError("give a graph file, or --conversation ID", "BAD_FLAGS")
    diagram = diagram_of(graph, stats)
    text = notations.mermaid(diagram) if format == "mermaid" else notations.dot(diagram)
    sys.stdout.buffer.write((svg(text) if format == "svg" else text).encode())
    return 0
