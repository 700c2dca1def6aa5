"""Writing a conversation out, to keep or to test with."""

import sys
from contextlib import suppress
from typing import Annotated, Literal

import typer
from typer import Option

from nextspeaker import Conversation, Event, InvalidInputError, NotFoundError
from nextspeaker.api.hosting import DEFAULT_STORE
from nextspeaker.api.hosting.transcripts import Export
from nextspeaker_service.cli.flags import ConversationId, ServerFlag, StoreFlag, Viewer
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.sources import Source, connect, log_of

app = typer.Typer()


@app.command()
@command
async def export(
    conversation_id: ConversationId,
    format_: Annotated[Literal["markdown", "jsonl", "test"], Option("--format")] = "markdown",
    viewer: Viewer = "",
    graph: Annotated[
        str, Option(metavar="FILE", help="For a test: its `graph`, if not the graph's NAME.yaml.")
    ] = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Print a transcript to keep, or a test case."""
    if viewer and format_ == "test":
        raise InvalidInputError("a test needs every reply, so it takes no --viewer", "BAD_FLAGS")
    if graph and format_ != "test":
        raise InvalidInputError("--graph is for --format test", "BAD_FLAGS")
    async with connect(store, server) as source:
        conversation = await source.get(conversation_id)
        if format_ == "test":
            sys.stdout.buffer.write((await _test_file(source, conversation, graph)).encode())
            return 0
        transcript = Export(format_)
        async for event in log_of(source, conversation, viewer):
            sys.stdout.buffer.write(transcript.add(event).encode())
    sys.stdout.buffer.write(transcript.finish().encode())
    return 0


async def _test_file(source: Source, conversation: Conversation, graph: str) -> str:
    from nextspeaker.api.hosting.testing import as_yaml, case_of  # a transcript needs none of it

    logs: dict[str, list[Event]] = {}
    family = [conversation]
    for one in family:
        logs[one.id] = [event async for event in log_of(source, one)]
        for child in filter(None, (event.child_started for event in logs[one.id])):
            with suppress(NotFoundError):  # a fork outlives its source's children
                family.append(await source.get(child.conversation_id))
    case = case_of(conversation, logs)
    return as_yaml({"graph": graph or f"{conversation.graph}.yaml", "cases": [case]})
