"""`nextspeaker download`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import DEFAULT_STORE, counted, printable
from nextspeaker_service.cli.files import save
from nextspeaker_service.cli.flags import ConversationId, ServerFlag, StoreFlag, Viewer
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.sources import connect

app = typer.Typer()


@app.command()
@command
async def download(
    conversation_id: ConversationId,
    attachment_id: Annotated[str, Argument(metavar="ATTACHMENT_ID", help="As `show` prints it.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="PATH", help="A folder, a new file, or - for stdout.")
    ] = ".",
    viewer: Viewer = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Save an attachment.

    No file is ever overwritten.
    """
    if output == "-" and sys.stdout.isatty():
        message = "a file's bytes could drive the terminal; redirect stdout, or give --output PATH"
        raise InvalidInputError(message, "BAD_FLAGS")
    async with connect(store, server) as source:
        file = await source.get_attachment(conversation_id, attachment_id, viewer=viewer)
    if output == "-":
        sys.stdout.buffer.write(file.data)
    else:
        print(printable(f"Saved {save(file, output)} ({counted(len(file.data), 'byte')})."))
    return 0
