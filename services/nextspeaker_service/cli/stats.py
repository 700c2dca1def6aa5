"""`nextspeaker stats`."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from nextspeaker import NotFoundError
from nextspeaker.analysis.stats import SpeakerStats, Stats
from nextspeaker.base.text import counted, printable
from nextspeaker_service.cli.check import load_graph
from nextspeaker_service.cli.stores import archive
from nextspeaker_service.cli.tables import table

_COMMONEST = 10


async def stats(graph: str, store: str, *, as_json: bool) -> int:
    name = load_graph(graph, None).name if graph.lower().endswith((".yaml", ".yml")) else graph
    by_graph: defaultdict[str, Stats] = defaultdict(Stats)
    async with archive(store) as source:
        async for state in source.conversations(name):
            with suppress(NotFoundError):  # deleted meanwhile
                async for event in source.log(state):
                    by_graph[state.graph].add(event)
    reports = [_report(name, found) for name, found in sorted(by_graph.items())]
    if as_json:
        print(*map(json.dumps, reports), sep="\n", end="\n" * bool(reports))
    else:
        print("\n\n\n".join(map(_as_text, reports)) or "No conversations.")
    return 0


def _report(name: str, stats: Stats) -> dict[str, Any]:
    return {
        "graph": name,
        "conversations": stats.conversations,
        "endings": dict(stats.endings.most_common()),
        "speakers": [_speaker(name, speaker) for name, speaker in stats.speakers.items()],
        "refusals": [
            {"speaker": speaker, "wanted": wanted, "reason": reason, "count": count}
            for (speaker, wanted, reason), count in stats.refusals.most_common(_COMMONEST)
        ],
        "edges": [
            {"speaker": speaker, "next": target, "count": count}
            for (speaker, target), count in stats.edges.most_common()
        ],
    }


def _speaker(name: str, stats: SpeakerStats) -> dict[str, Any]:
    return {
        "speaker": name,
        "turns": stats.turns,
        "legal_hints": stats.legal_hints,
        "refused_hints": stats.refused_hints,
        "missing_hints": stats.missing_hints,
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
    for rows in filter(None, (report[key] for key in ("speakers", "refusals", "edges"))):
        headings = [key.replace("_", " ").upper() for key in rows[0]]
        parts.append(table([headings, *(list(row.values()) for row in rows)]))
    return "\n\n".join(parts)
