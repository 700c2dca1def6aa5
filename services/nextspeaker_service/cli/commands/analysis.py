"""Commands that hold graphs up to the conversations in a store."""

import json
import sys
from collections import Counter
from typing import Annotated, Any, Literal

import msgspec
import typer
from typer import Argument, Option

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import DEFAULT_STORE, counted, printable, quoted
from nextspeaker.api.hosting.archive import SpeakerStats, Stats
from nextspeaker.api.hosting.graphs import diagram_of, dot, mermaid, plan_of
from nextspeaker_service.cli.flags import ConfigFlag, JsonFlag, StoreFlag
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings, is_graph_file
from nextspeaker_service.cli.sources import archive
from nextspeaker_service.cli.terminal.progress import progress_bar
from nextspeaker_service.cli.terminal.tables import table
from nextspeaker_service.doors.console.svg import svg

_COMMONEST = 10
_SHOWN_IF_USED = (
    "rejected_replies",
    "interruptions",
    "cancelled",
    "failed",
    "approved",
    "denied",
    "searches",
    "recalled",
)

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
    store: StoreFlag = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> int:
    """Count handoffs, refusals, hints and tokens."""
    name = Settings(None).load_graph(graph).name if is_graph_file(graph) else graph
    async with archive(store) as source:
        by_graph = await source.stats(name)
    reports = [_report(name, found) for name, found in sorted(by_graph.items())]
    if as_json:
        print(*map(json.dumps, reports), sep="\n", end="\n" * bool(reports))
    else:
        print("\n\n\n".join(map(_as_text, reports)) or "No conversations.")
    return 0


def _report(name: str, stats: Stats) -> dict[str, Any]:
    speakers = stats.speakers
    used = [key for key in _SHOWN_IF_USED if any(getattr(it, key) for it in speakers.values())]
    collections = [
        {"speaker": speaker, "collection": collection, "passages": n, "cited": it.cited[collection]}
        for speaker, it in speakers.items()
        for collection, n in it.passages.most_common()
    ]
    return {
        "graph": name,
        "conversations": stats.conversations,
        "endings": dict(stats.endings.most_common()),
        "speakers": [_speaker(name, speaker, used) for name, speaker in speakers.items()],
        "refusals": [
            {"speaker": speaker, "wanted": wanted, "reason": reason, "count": count}
            for (speaker, wanted, reason), count in stats.refusals.most_common(_COMMONEST)
        ],
        "edges": [
            {"speaker": speaker, "next": target, "count": count}
            for (speaker, target), count in stats.edges.most_common()
        ],
        **({"collections": collections} if collections else {}),
    }


def _speaker(name: str, stats: SpeakerStats, more_counts: list[str]) -> dict[str, Any]:
    return {
        "speaker": name,
        "turns": stats.turns,
        "legal_hints": stats.legal_hints,
        "refused_hints": stats.refused_hints,
        "missing_hints": stats.missing_hints,
        **{key: getattr(stats, key) for key in more_counts},
        "tokens": stats.usage.total_tokens,
        "selection_tokens": stats.selection_tokens,
        "cost": round(stats.usage.cost, 6),
    }


def _as_text(report: dict[str, Any]) -> str:
    endings = ", ".join(f"{count:,} {reason}" for reason, count in report["endings"].items())
    title = f"{report['graph']}: {counted(report['conversations'], 'conversation')}"
    parts = [printable(f"{title} ({endings})" if endings else title)]
    for speaker in report["speakers"]:
        if hints := speaker["legal_hints"] + speaker["refused_hints"]:
            speaker["legal_hints"] = (
                f"{speaker['legal_hints']} ({speaker['legal_hints'] / hints:.0%})"
            )
    for rows in filter(None, map(report.get, ("speakers", "collections", "refusals", "edges"))):
        headings = [key.replace("_", " ").upper() for key in rows[0]]
        parts.append(table([headings, *(list(row.values()) for row in rows)]))
    return "\n\n".join(parts)
