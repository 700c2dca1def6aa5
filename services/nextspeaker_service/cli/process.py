"""Running a command: its logs, its event loop and its exit code."""

import sys
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any

import typer

from nextspeaker import GraphError, NextspeakerError, UnavailableError
from nextspeaker.api.hosting import printable

INTERRUPTED = 130  # the exit code after Ctrl-C

_Body = Callable[..., int | Coroutine[Any, Any, int]]


def command(body: _Body) -> Callable[..., None]:
    """The body, plain or async, returns the exit code. Its errors become one line on stderr."""

    @wraps(body)
    def run(**flags: Any) -> None:
        try:
            outcome = body(**flags)
            raise typer.Exit(outcome if isinstance(outcome, int) else _run(outcome, flags))
        except NextspeakerError as error:
            prefix = "" if isinstance(error, GraphError) else "nextspeaker: "
            print(prefix + printable(str(error)), file=sys.stderr)
            raise typer.Exit(1 if isinstance(error, UnavailableError) else 2) from None

    return run


def _run(main: Coroutine[Any, Any, int], flags: Mapping[str, Any]) -> int:
    # `check` has no use for these.
    from nextspeaker_service.cli.event_loop import run_on_loop
    from nextspeaker_service.cli.logs import configure_logs

    configure_logs(flags.get("log_level") or "error")
    return run_on_loop(main, flags.get("store"))
