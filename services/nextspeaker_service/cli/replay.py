"""`nextspeaker replay`."""

import json
import sys
from collections import Counter
from contextlib import suppress

import msgspec
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from nextspeaker import Graph, NotFoundError
from nextspeaker.analysis.replay import Difference, Replay
from nextspeaker.api.archive import Archive
from nextspeaker.base.text import counted, printable, quoted
from nextspeaker.conversation.state import State
from nextspeaker_service.cli.check import load_graph
from nextspeaker_service.cli.stores import archive

_COMMONEST = 10


async def replay(path: str, store: str, config: str | None, *, as_json: bool) -> int:
    graph, read = load_graph(path, config), 0
    kinds: Counter[str] = Counter()
    async with archive(store) as source:
        with _progress() as progress:
            bar = progress.add_task("Replaying", total=await source.count(graph.name))
            async for state in source.conversations(graph.name):
                if found := await _first_difference(source, state, graph):
                    kinds[change := f"{found.speaker}: was: {found.was}; now: {found.now}"] += 1
                    line = f"{found.conversation_id}  turn {found.turn}, {change}"
                    print(json.dumps(msgspec.to_builtins(found)) if as_json else printable(line))
                read += 1
                progress.advance(bar)
    totals = [f"{count:>7,}  {kind}" for kind, count in kinds.most_common(_COMMONEST)]
    of_all = f"{counted(read, 'conversation')} on {quoted(graph.name)}"
    verdict = f"{kinds.total():,} of {of_all} would differ."
    if not read:
        verdict = (
            f"The store has no conversation on {quoted(graph.name)}; is the graph's `name` right?"
        )
    lines = ["", *totals, verdict] if totals else [verdict]
    print(printable("\n".join(lines)), file=sys.stderr if as_json else sys.stdout)
    return int(bool(kinds))


async def _first_difference(source: Archive, state: State, graph: Graph) -> Difference | None:
    replay = Replay(state, await source.graph(state), graph)
    with suppress(NotFoundError):  # deleted meanwhile
        async for event in source.log(state):
            if found := replay.feed(event):
                return found
    return None


def _progress() -> Progress:
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
