"""The flags that commands share, and how they exit."""

import sys
from collections.abc import Callable, Coroutine
from enum import StrEnum, auto
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

STORE = "nextspeaker.db"
ADDRESS = "127.0.0.1:50051"


class LogLevel(StrEnum):
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


Store = Annotated[
    str,
    Option(
        metavar="PATH|URL",
        envvar="NEXTSPEAKER_STORE",
        help="A SQLite file, or a postgresql:// URL.",
    ),
]
Server = Annotated[str, Option(metavar="HOST:PORT", help="Ask this server instead of a store.")]
Config = Annotated[
    str | None, Option(metavar="FILE", envvar="NEXTSPEAKER_CONFIG", help="The config file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Logs = Annotated[LogLevel | None, Option(case_sensitive=False, help="What to log to stderr.")]
Variables = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")
]
Viewer = Annotated[str, Option(metavar="SPEAKER", help="Only what this speaker may hear.")]
Author = Annotated[str, Option(metavar="NAME", help="Who is typing.")]
ConversationId = Annotated[str, Argument(metavar="ID", help="The conversation.")]


def run_async(
    command: Callable[[], Coroutine[Any, Any, int]],
    level: LogLevel | None = None,
    *,
    long_lived: bool = False,
) -> NoReturn:
    import asyncio

    from nextspeaker_service.cli.logs import configure_logs

    configure_logs(level or LogLevel.ERROR)
    if long_lived:
        from nextspeaker_service.cli.tuning import run_tuned

        exit_with(lambda: run_tuned(command()))
    exit_with(lambda: asyncio.run(command()))


def exit_with(command: Callable[[], int]) -> NoReturn:
    from nextspeaker import GraphError, NextspeakerError, UnavailableError
    from nextspeaker.base.text import printable

    try:
        raise typer.Exit(command())
    except NextspeakerError as error:
        prefix = "" if isinstance(error, GraphError) else "nextspeaker: "
        print(prefix + printable(str(error)), file=sys.stderr)
        raise typer.Exit(1 if isinstance(error, UnavailableError) else 2) from None
