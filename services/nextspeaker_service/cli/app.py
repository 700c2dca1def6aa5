"""The commands and their flags."""

import io
import sys
from collections.abc import Callable, Coroutine
from enum import StrEnum, auto
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Run conversations between models, people and code that never leave their graph.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

STORE = "nextspeaker.db"
ADDRESS = "127.0.0.1:50051"


class LogLevel(StrEnum):
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


Store = Annotated[
    str, Option(metavar="PATH", help="The SQLite file that conversations are kept in.")
]
Server = Annotated[str, Option(metavar="HOST:PORT", help="Ask this server instead of a store.")]
Config = Annotated[
    str | None, Option(metavar="FILE", help="Providers, offered names and input limits.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Logs = Annotated[LogLevel | None, Option(case_sensitive=False, help="What to log to stderr.")]
ConversationId = Annotated[str, Argument(metavar="ID", help="The conversation.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nextspeaker {version('nextspeaker')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(json: Json = False, log_level: Logs = None) -> None:
    """Play the chocolate game through a real server and client."""
    from nextspeaker_service.cli.demo import play

    _run(lambda: play(as_json=json), log_level)


@app.command()
def init(
    path: Annotated[str, Argument(help="A file to create, or a folder to create it in.")] = ".",
    example: Annotated[str, Option(metavar="NAME", help="The example to start from.")] = "starter",
) -> None:
    """Write a graph file to start from."""
    from nextspeaker_service.cli.examples import copy_example

    _exit_with(lambda: copy_example(example, path))


@app.command()
def check(
    graphs: Annotated[list[str], Argument(metavar="GRAPH.yaml...")], config: Config = None
) -> None:
    """Report every problem in graph files. Exits with 1 if any is an error."""
    from nextspeaker_service.cli.check import check_files

    _exit_with(lambda: check_files(graphs, config))


@app.command()
def run(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml", help="Not needed with --resume.")] = "",
    task: Annotated[str, Option(help="What everyone is asked to do.")] = "",
    opening: Annotated[str, Option(help="The first speaker's first turn, as fixed text.")] = "",
    var: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")
    ] = None,
    resume: Annotated[str, Option(metavar="ID", help="Go on with a stored conversation.")] = "",
    store: Store = STORE,
    config: Config = None,
    json: Json = False,
    log_level: Logs = None,
) -> None:
    """Run a conversation in this process.

    Exits with 0 if it ends or is left waiting, 1 if an error paused it, and 2 on bad input.
    """
    from nextspeaker_service.cli.run import Start, run_conversation

    start = Start(graph, task, opening, var or [], resume)
    _run(
        lambda: run_conversation(start, store, config, as_json=json),
        log_level or (LogLevel.INFO if json else None),
    )


@app.command()
def serve(
    graphs: Annotated[
        list[str] | None, Option(metavar="DIR", help="A folder of graph files, or one. Repeatable.")
    ] = None,
    store: Store = STORE,
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Port 0 picks a free one.")] = ADDRESS,
    config: Config = None,
    grace: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long turns may take to finish on a stop.")
    ] = 10,
    log_level: Logs = LogLevel.INFO,
) -> None:
    """Serve graphs over gRPC, and carry on with whatever was running in the store."""
    from nextspeaker_service.cli.serve import serve_until_stopped

    _run(lambda: serve_until_stopped(graphs or [], store, listen, config, grace), log_level)


@app.command("list")
def list_(
    status: Annotated[str, Option(help="Only running, waiting, paused or ended ones.")] = "",
    graph: Annotated[str, Option(metavar="NAME", help="Only those on this graph.")] = "",
    limit: Annotated[int, Option(min=0, metavar="N", help="At most so many; 0 for all.")] = 50,
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """List conversations, newest first."""
    from nextspeaker_service.cli.browse import connect, list_conversations

    filters = {"status": status, "graph": graph}
    _run(lambda: list_conversations(connect(store, server), filters, limit, as_json=json))


@app.command()
def show(
    conversation_id: ConversationId, store: Store = STORE, server: Server = "", json: Json = False
) -> None:
    """Print a conversation as it stands."""
    from nextspeaker_service.cli.browse import connect, show_conversation

    _run(lambda: show_conversation(connect(store, server), conversation_id, as_json=json))


@app.command()
def watch(
    conversation_id: ConversationId,
    after_seq: Annotated[int, Option(min=0, metavar="N", help="Start after this event.")] = 0,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Stay through waits and pauses.")
    ] = False,
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Follow a conversation while it runs."""
    from nextspeaker_service.cli.browse import connect, watch_conversation

    options = {"after_seq": after_seq, "follow": follow}
    _run(lambda: watch_conversation(connect(store, server), conversation_id, options, as_json=json))


def _run(
    command: Callable[[], Coroutine[Any, Any, int]], level: LogLevel | None = None
) -> NoReturn:
    import asyncio

    from nextspeaker_service.cli.logs import configure_logs

    configure_logs(level or LogLevel.ERROR)
    _exit_with(lambda: asyncio.run(command()))


def _exit_with(command: Callable[[], int]) -> NoReturn:
    from nextspeaker import GraphError, NextspeakerError, UnavailableError
    from nextspeaker.text import printable

    try:
        raise typer.Exit(command())
    except NextspeakerError as error:
        prefix = "" if isinstance(error, GraphError) else "nextspeaker: "
        print(prefix + printable(str(error)), file=sys.stderr)
        raise typer.Exit(1 if isinstance(error, UnavailableError) else 2) from None


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="nextspeaker")
