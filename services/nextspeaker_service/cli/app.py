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
Variables = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")
]
Viewer = Annotated[str, Option(metavar="SPEAKER", help="Only what this speaker may hear.")]
Author = Annotated[str, Option(metavar="NAME", help="Who is typing.")]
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
    _run(
        lambda: run_conversation(start, store, config, author, as_json=json),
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
    awaiting: Annotated[str, Option(metavar="SEAT", help="Only those waiting for this seat.")] = "",
    limit: Annotated[int, Option(min=0, metavar="N", help="At most so many; 0 for all.")] = 50,
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """List conversations, newest first."""
    from nextspeaker_service.cli.browse import connect, list_conversations

    filters = {"status": status, "graph": graph, "awaiting": awaiting}
    _run(lambda: list_conversations(connect(store, server), filters, limit, as_json=json))


@app.command()
def show(
    conversation_id: ConversationId,
    viewer: Viewer = "",
    memory: Annotated[bool, Option("--memory", help="Print the viewer's memory instead.")] = False,
    kind: Annotated[str, Argument(metavar="[KIND]", help="With --memory: another window.")] = "",
    format_: Annotated[
        str, Option("--format", metavar="FORMAT", help="With --memory: text, json or messages.")
    ] = "",
    max_messages: Annotated[int, Option(min=0, metavar="N", help="With --memory.")] = 0,
    max_tokens: Annotated[int, Option(min=0, metavar="N", help="With --memory.")] = 0,
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Print a conversation as it stands."""
    from nextspeaker_service.cli.browse import connect, show_conversation, show_memory

    if memory:
        format_ = format_ or ("" if json or kind.startswith("full_") else "text")
        sizes = {"max_messages": max_messages, "max_tokens": max_tokens}
        options = {"viewer": viewer, "kind": kind, "format": format_, **sizes}
        _run(lambda: show_memory(connect(store, server), conversation_id, options, as_json=json))
    if kind or format_ or max_messages or max_tokens:
        raise typer.BadParameter("a window's kind, format and size need --memory")
    _run(lambda: show_conversation(connect(store, server), conversation_id, viewer, as_json=json))


@app.command()
def watch(
    conversation_id: ConversationId,
    after_seq: Annotated[int, Option(min=0, metavar="N", help="Start after this event.")] = 0,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Stay through waits and pauses.")
    ] = False,
    viewer: Viewer = "",
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Follow a conversation while it runs."""
    from nextspeaker_service.cli.browse import connect, watch_conversation

    _run(
        lambda: watch_conversation(
            connect(store, server), conversation_id, after_seq, viewer, follow=follow, as_json=json
        )
    )


@app.command()
def post(
    conversation_id: ConversationId,
    text: Annotated[str, Argument(help="What to say, or - to read it from stdin.")] = "",
    speaker: Annotated[str, Option(metavar="SEAT", help="By default, the awaited seat.")] = "",
    author: Author = "",
    next_: Annotated[str, Option("--next", metavar="NAME", help="Who speaks next, or END.")] = "",
    keep_floor: Annotated[bool, Option("--keep-floor", help="Do not end the turn.")] = False,
    audience: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this speaker or team hears. Repeatable."),
    ] = None,
    var: Variables = None,
    expected_turn: Annotated[int, Option(min=0, metavar="N", help="Only if it is due.")] = 0,
    request_id: Annotated[str, Option(metavar="ID", help="Makes a repeat harmless.")] = "",
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Speak through a human seat."""
    from nextspeaker_service.cli import steer
    from nextspeaker_service.cli.browse import connect

    options = {
        "speaker": speaker,
        "author": author,
        "next": next_,
        "keep_floor": keep_floor,
        "audience": audience or [],
        "expected_turn": expected_turn,
        "request_id": request_id,
    }
    _run(
        lambda: steer.post(
            connect(store, server), conversation_id, text, var or [], options, as_json=json
        )
    )


@app.command()
def pause(conversation_id: ConversationId, store: Store = STORE, server: Server = "") -> None:
    """Stop a conversation until it is resumed."""
    _steer("pause", conversation_id, store, server)


@app.command()
def resume(
    conversation_id: ConversationId,
    turns: Annotated[int, Option(min=0, metavar="N", help="Pause again after so many.")] = 0,
    store: Store = STORE,
    server: Server = "",
) -> None:
    """Let a paused conversation go on."""
    _steer("resume", conversation_id, store, server, turns=turns)


@app.command()
def cancel(conversation_id: ConversationId, store: Store = STORE, server: Server = "") -> None:
    """End a conversation now."""
    _steer("cancel", conversation_id, store, server)


def _steer(name: str, conversation_id: str, store: str, server: str, **options: Any) -> None:
    from nextspeaker_service.cli import steer
    from nextspeaker_service.cli.browse import connect

    _run(lambda: steer.command(connect(store, server), name, conversation_id, **options))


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
