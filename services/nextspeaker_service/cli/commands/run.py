"""`nextspeaker run`."""

import asyncio
import sys
from contextlib import suppress
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker import (
    Engine,
    InvalidInputError,
    NextspeakerError,
    Status,
)
from nextspeaker.api.hosting import DEFAULT_STORE, printable, seat_among
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker_service.cli.files import read_attachments
from nextspeaker_service.cli.flags import (
    Attach,
    Author,
    ConfigFlag,
    JsonFlag,
    LogLevel,
    Logs,
    StoreFlag,
    Variables,
    labels_from,
)
from nextspeaker_service.cli.logs import configure_logs
from nextspeaker_service.cli.process import INTERRUPTED, command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import existing, tenant
from nextspeaker_service.cli.terminal.runner import Runner

app = typer.Typer()


@app.command()
@command
async def run(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml", help="Not needed with --resume.")] = "",
    task: Annotated[str, Option(help="What everyone is asked to do.")] = "",
    opening: Annotated[str, Option(help="The first speaker's first turn, as fixed text.")] = "",
    var: Variables = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="To list, recall and erase it by. Repeatable."),
    ] = None,
    attach: Attach = None,
    speaker: Annotated[
        str, Option(metavar="SEAT", help="Speak and hear only as this human seat.")
    ] = "",
    author: Author = "",
    resume: Annotated[str, Option(metavar="ID", help="Go on with a stored conversation.")] = "",
    store: StoreFlag = DEFAULT_STORE,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
    log_level: Logs = None,
) -> int:
    """Run a conversation in this process. People type on stdin.

    Exits with 0 if it ends or is left waiting, 1 if an error paused it, and 2 on bad input.
    """
    if as_json and not log_level:
        configure_logs(LogLevel.INFO)
    if resume:
        existing(store)
        if task or opening or var or label:
            message = (
                "--task, --opening, --var and --label are for a new conversation, not --resume"
            )
            raise InvalidInputError(message, "BAD_FLAGS")
        if attach:
            message = "--attach is for a new conversation; with --resume, type /attach PATH"
            raise InvalidInputError(message, "BAD_FLAGS")
    elif not graph:
        raise InvalidInputError("give a graph file, or --resume ID", "BAD_FLAGS")
    settings, labels = Settings(config), labels_from(label)
    graphs = [settings.load_graph(graph)] if graph else []
    files = read_attachments(attach or [], settings.limits)
    for warning in (warning for it in graphs for warning in it.warnings):
        print(printable(str(warning)), file=sys.stderr)
    async with Engine(store, graphs=graphs, config=settings.file).for_tenant(tenant()) as engine:
        stored = await engine.get(resume) if resume else None
        seats = (*stored.seats, *stored.taken_over) if stored else plan_of(graphs[0]).family_seats
        seat = speaker and seat_among(seats, speaker)
        runner = Runner(engine, resume, seat, author, settings.limits, as_json=as_json)
        try:
            if resume:
                await runner.resume()
            else:
                await runner.start(graphs[0], task, opening, var or [], labels, files)
            await runner.answer_waits()
        except (asyncio.CancelledError, BrokenPipeError):
            # Paused, so that no server which opens this store carries on behind the user's back.
            with suppress(NextspeakerError):
                if (await engine.get(runner.id)).status is Status.RUNNING:
                    await engine.pause(runner.id)
                await runner.report(store)
            return INTERRUPTED
        return await runner.report(store)
