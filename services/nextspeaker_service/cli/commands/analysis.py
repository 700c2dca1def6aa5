"""Commands that hold graphs up to the conversations in a store."""

import json
import sys
from collections import Counter
from typing import Annotated, Literal

import msgspec
import typer
from typer import Argument, Option

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import DEFAULT_STORE, counted, printable, quoted
from nextspeaker.api.hosting.archive import Split
from nextspeaker.api.hosting.graphs import diagram_of, dot, mermaid, plan_of
from nextspeaker_service.cli.flags import ConfigFlag, JsonFlag, Labels, StoreFlag, labels_from
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings, is_graph_file
from nextspeaker_service.cli.sources import archive
from nextspeaker_service.cli.terminal.progress import progress_bar
from nextspeaker_service.cli.terminal.stats import as_text, report_of, side_by_side
from nextspeaker_service.doors.console.svg import svg

_COMMONEST = 10

app = typer.Typer()


@app.command()
@command
async def draw(
    graph: Annotated[
        str, Argument(metavar="GRAPH.yaml", help="Not needed with --conversation.")
    ] = "",
    format_: Annotated[Literal["mermaid", "dot", "svg"], Option("--format")] = "mermaid",
    conversation: Annotated[str, Option(metavar="ID", help="Show its path and refusals.")] = "",
    store: StoreFlag = DEFAULT_STORE,
    config: ConfigFlag = None,
) -> int:
    """Print a drawing of a graph."""
    plan, path = plan_of(Settings(config).load_graph(graph)) if graph else None, None
    if conversation:
        async with archive(store) as source:
            own_plan, path = await source.path_of(conversation)
        plan = plan or own_plan
    if plan is None:
        raise InvalidInputError("give a graph file, or --conversation ID", "BAD_FLAGS")
    diagram = diagram_of(plan, path)
    text = mermaid(diagram) if format_ == "mermaid" else dot(diagram)
    sys.stdout.buffer.write((svg(text) if format_ == "svg" else text).encode())
    return 0


@app.command()
@command
async def replay(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml")],
    store: StoreFlag = DEFAULT_STORE,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Find the stored conversations that an edited graph would change. Exits with 1 on any."""
    plan, read = plan_of(Settings(config).load_graph(graph)), 0
    kinds: Counter[str] = Counter()
    async with archive(store) as source:
        with progress_bar() as progress:
            bar = progress.add_task("Replaying", total=await source.count(plan.name))
            async for found in source.replay(plan):
                if found:
                    kinds[change := f"{found.speaker}: was: {found.was}; now: {found.now}"] += 1
                    line = f"{found.conversation_id}  turn {found.turn}, {change}"
                    print(json.dumps(msgspec.to_builtins(found)) if as_json else printable(line))
                read += 1
                progress.advance(bar)
    totals = [f"{count:>7,}  {kind}" for kind, count in kinds.most_common(_COMMONEST)]
    of_all = f"{counted(read, 'conversation')} on {quoted(plan.name)}"
    verdict = f"{kinds.total():,} of {of_all} would differ."
    if not read:
        verdict = (
            f"The store has no conversation on {quoted(plan.name)}; is the graph's `name` right?"
        )
    lines = ["", *totals, verdict] if totals else [verdict]
    print(printable("\n".join(lines)), file=sys.stderr if as_json else sys.stdout)
    return int(bool(kinds))


@app.command()
@command
async def stats(
    graph: Annotated[str, Argument(help="A graph's name or file. By default, all.")] = "",
    by: Annotated[
        list[str] | None,
        Option(metavar="version|label:NAME", help="Count these apart, side by side. Repeatable."),
    ] = None,
    label: Labels = None,
    store: StoreFlag = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> int:
    """Count handoffs, refusals, hints and tokens."""
    split, labels = _split_from(by or []), labels_from(label)
    name = Settings(None).load_graph(graph).name if is_graph_file(graph) else graph
    async with archive(store) as source:
        parts = await source.stats(name, labels, split)
    if as_json:
        for part, found in parts.items():
            print(json.dumps(report_of(part, found)))
    else:
        texts = side_by_side(parts) if by else [as_text(*it) for it in parts.items()]
        print("\n\n\n".join(texts) or "No conversations.")
    return 0


def _split_from(keys: list[str]) -> Split:
    labels = []
    for key in dict.fromkeys(keys):
        kind, _, name = key.partition(":")
        if kind == "label" and name:
            labels.append(name)
        elif key != "version":
            message = f"--by takes version or label:NAME, not {quoted(key)}"
            raise InvalidInputError(message, "BAD_FLAGS")
    return Split(by_version="version" in keys, labels=tuple(labels))
