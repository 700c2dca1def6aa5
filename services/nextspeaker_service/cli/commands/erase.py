"""`nextspeaker erase`."""

import sys
from typing import Annotated

import typer
from typer import Option

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import counted, printable
from nextspeaker.api.hosting.archive import is_url
from nextspeaker.api.hosting.transcripts import labels_as_text
from nextspeaker_service.cli.flags import ConfigFlag, Labels, ServerFlag, StoreFlag, labels_from
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import configured_store, connect_to_index
from nextspeaker_service.cli.terminal.keyboard import Pipe
from nextspeaker_service.cli.terminal.progress import spinner
from nextspeaker_service.cli.terminal.words import YES_OR_NO

app = typer.Typer()


@app.command()
@command
async def erase(
    label: Labels = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
) -> int:
    """Delete every conversation that has some labels.

    Their forks, children, attachments and index entries go too. It says how many, and asks.
    """
    if not (labels := labels_from(label)):
        raise InvalidInputError("say which conversations, with --label NAME=VALUE", "BAD_FLAGS")
    settings = Settings(config)
    store = store or configured_store(settings)
    place = server or ("the database" if is_url(store) else store)  # a URL may hold a password
    which = printable(f"with {labels_as_text(labels)} in {place}")
    async with connect_to_index(store, server, settings) as source:
        if not yes:
            page = await source.list_conversations(labels=labels, page_size=1, with_total_size=True)
            if not page.total_size:
                print(f"There is no conversation {which}.")
                return 0
            if not await _confirmed(f"{counted(page.total_size, 'conversation')} {which}"):
                print("Nothing was erased.", file=sys.stderr)
                return 1
        with spinner("Erasing"):
            erased = await source.erase_conversations(labels)
    print(f"Erased {counted(erased, 'conversation')} {which}.")
    return 0


async def _confirmed(what: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        message = f"this would erase {what}; there is no terminal to ask on, so give --yes"
        raise InvalidInputError(message, "NOT_CONFIRMED")
    (keys := Pipe()).discard_typed()  # only what is typed after the question may answer it
    answer = await keys.read("Erase? (y/N)", f"This erases {what}, and cannot be undone.", ())
    return YES_OR_NO.get((answer or "").strip().lower(), False)
