"""`nextspeaker feed`."""

from typing import Annotated

import typer
from typer import Option

from nextspeaker import FeedItem
from nextspeaker.api.hosting import DEFAULT_STORE, printable
from nextspeaker.api.hosting.transcripts import labels_as_text
from nextspeaker_service.cli.flags import JsonFlag, Labels, ServerFlag, StoreFlag, labels_from
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.sources import connect
from nextspeaker_service.cli.terminal.tables import local_time
from nextspeaker_service.wire import values
from nextspeaker_service.wire.rpcs import RPCS

app = typer.Typer()


@app.command()
@command
async def feed(
    cursor: Annotated[str, Option(help="Start after the item that has this one.")] = "",
    follow: Annotated[bool, Option("--follow", "-f", help="Go on with new changes.")] = False,
    graph: Annotated[str, Option(metavar="NAME", help="Only conversations on this graph.")] = "",
    label: Labels = None,
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
    as_json: JsonFlag = False,
) -> int:
    """Print when conversations start, wait, pause, resume, end or are deleted.

    Each line has the change's cursor, its time, what it was, the conversation, its graph and its
    labels. The oldest comes first.
    """
    labels = labels_from(label)
    async with connect(store, server) as source:
        async for item in source.watch_feed(cursor, follow=follow, graph=graph, labels=labels):
            line = values.to_json(RPCS["WatchFeed"].response(item)) if as_json else _line(item)
            print(line, flush=follow)
    return 0


def _line(item: FeedItem) -> str:
    about = f"{item.conversation_id}  {item.graph}  {labels_as_text(item.labels)}".rstrip()
    return printable(f"{item.cursor:>6}  {local_time(item.time)}  {item.change:7}  {about}")
