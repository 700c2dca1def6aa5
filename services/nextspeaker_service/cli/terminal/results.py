"""Showing what a search found."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from nextspeaker.api.hosting import printable

_INDENT = "  "
_MAX_WIDTH = 100
_MAX_LINES = 8


class Result(NamedTuple):
    heading: str
    facts: str
    text: str


def print_results(results: Iterable[Result]) -> None:
    """Found text is always indented, so none can pass for the heading of another result."""
    console = Console(highlight=False, soft_wrap=True)
    for index, (heading, facts, text) in enumerate(results):
        if index:
            console.print()
        console.print(Text.assemble((_line(heading), "bold"), (f" · {_line(facts)}", "dim")))
        lines = [line for line in printable(text).expandtabs(4).splitlines() if line.strip()]
        for line in _fitted(lines, console) if sys.stdout.isatty() else lines:
            console.print(Text(_INDENT).append(line))


def _fitted(lines: list[str], console: Console) -> list[Text]:
    """On a terminal, one long text should not push the better results off the screen."""
    width = max(min(console.width, _MAX_WIDTH) - len(_INDENT) - 1, 1)
    start = "\n".join(lines)[: 2 * width * _MAX_LINES]
    wrapped = list(Text(start).wrap(console, width))
    return [*wrapped[:_MAX_LINES], *[Text("…", "dim")] * (len(wrapped) > _MAX_LINES)]


def _line(text: str) -> str:
    return " ".join(printable(text).split())
