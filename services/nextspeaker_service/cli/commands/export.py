"""Writing a conversation out, to keep."""

import sys
from contextlib import aclosing
from typing import Annotated, Literal

import typer
from typer import Option

from nextspeaker.api.hosting import DEFAULT_STORE
from nextspeaker.api.hosting.transcripts import Export
from nextspeaker_service.cli.flags import ConversationId, ServerFlag, StoreFlag, Viewer
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.sources import connect

app = typer.Typer()


@app.command()
@command
async def export(
    conversation_id: ConversationId,
    format_: Annotated[Literal["markdown", "jsonl"], Option("--format")] = "markdown",
    viewer: Viewer = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Print a transcript to keep."""
    transcript = Export(format_)
    async with connect(store, server) as source:
        head = (await source.get(conversation_id)).last_seq
        async with aclosing(
            source.watch(conversation_id, viewer=viewer, skip_deltas=True)
        ) as events:
            async for event in events:
                sys.stdout.buffer.write(transcript.add(event).encode())
                if event.seq >= head:
                    break
    sys.stdout.buffer.write(transcript.finish().encode())
    return 0
