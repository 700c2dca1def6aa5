"""`nextspeaker search`."""

from typing import Annotated

import typer
from typer import Option

from nextspeaker import MessageHit
from nextspeaker_protos.v1 import conversations_pb2
from nextspeaker_service.cli.flags import (
    ConfigFlag,
    JsonFlag,
    Labels,
    Query,
    ServerFlag,
    StoreFlag,
    TopK,
    Viewer,
    labels_from,
)
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import connect_to_index
from nextspeaker_service.cli.terminal.progress import spinner
from nextspeaker_service.cli.terminal.results import Result, print_results
from nextspeaker_service.cli.terminal.tables import local_time
from nextspeaker_service.wire import values

app = typer.Typer()


@app.command()
@command
async def search(
    query: Query,
    label: Labels = None,
    conversation: Annotated[str, Option(metavar="ID", help="Only in this conversation.")] = "",
    viewer: Viewer = "",
    top_k: TopK = 10,
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Find messages in any conversation.

    The best come first. With the config's `embeddings`, it searches by meaning too.
    """
    labels = labels_from(label)
    async with connect_to_index(store, server, Settings(config)) as source:
        with spinner("Searching"):
            hits = await source.search_messages(
                " ".join(query),
                labels=labels,
                conversation_id=conversation,
                viewer=viewer,
                top_k=top_k,
            )
    if as_json:
        for hit in hits:
            print(values.to_json(values.to_message(conversations_pb2.MessageHit.DESCRIPTOR, hit)))
    elif hits:
        print_results(map(_result, hits))
    else:
        print("No messages found.")
    return 0


def _result(hit: MessageHit) -> Result:
    message = hit.message
    who = f"{message.speaker} ({message.author})" if message.author else message.speaker
    facts = f"conversation {hit.conversation_id} · event {hit.seq} · {local_time(hit.time)}"
    return Result(who, facts, message.text)
