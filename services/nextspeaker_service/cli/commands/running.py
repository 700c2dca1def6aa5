"""Commands that run an engine."""

from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker_service.cli.commands.common import (
    ADDRESS,
    STORE,
    Author,
    Config,
    Json,
    LogLevel,
    Logs,
    Store,
    Variables,
    run_async,
)

app = typer.Typer()


@app.command()
def demo(
    web: Annotated[
        bool, Option("--web", help="Play it in the console, and serve every example.")
    ] = False,
    json: Json = False,
    log_level: Logs = None,
) -> None:
    """Play the chocolate game through a real server and client."""
    from nextspeaker_service.cli.demo import play, play_in_console

    run_async(lambda: play_in_console() if web else play(as_json=json), log_level)


@app.command()
def run(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml", help="Not needed with --resume.")] = "",
    task: Annotated[str, Option(help="What everyone is asked to do.")] = "",
    opening: Annotated[str, Option(help="The first speaker's first turn, as fixed text.")] = "",
    var: Variables = None,
    author: Author = "",
    resume: Annotated[str, Option(metavar="ID", help="Go on with a stored conversation.")] = "",
    store: Store = STORE,
    config: Config = None,
    json: Json = False,
    log_level: Logs = None,
) -> None:
    """Run a conversation in this process. People type on stdin.

    Exits with 0 if it ends or is left waiting, 1 if an error paused it, and 2 on bad input.
    """
    from nextspeaker_service.cli.run import Start, run_conversation

    start = Start(graph, task, opening, var or [], resume)
    run_async(
        lambda: run_conversation(start, store, config, author, as_json=json),
        log_level or (LogLevel.INFO if json else None),
    )


@app.command()
def serve(
    graphs: Annotated[
        list[str] | None, Option(metavar="DIR", help="A folder of graph files, or one. Repeatable.")
    ] = None,
    store: Store = "",
    listen: Annotated[str, Option(metavar="HOST:PORT", help=f"By default, {ADDRESS}.")] = "",
    http: Annotated[str, Option(metavar="HOST:PORT", help="Also serve HTTP and the console.")] = "",
    open_to_all: Annotated[
        bool, Option("--allow-unauthenticated", help="Listen beyond loopback with no `auth`.")
    ] = False,
    config: Config = None,
    grace: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long turns may take to finish on a stop.")
    ] = 10,
    log_level: Logs = LogLevel.INFO,
) -> None:
    """Serve graphs over gRPC.

    It carries on with whatever was running in the store. Its flags win over the config.
    """
    from nextspeaker_service.cli.serve import serve_until_stopped

    run_async(
        lambda: serve_until_stopped(
            graphs or [], store, listen, config, grace, http=http, open_to_all=open_to_all
        ),
        log_level,
        long_lived=True,
    )
