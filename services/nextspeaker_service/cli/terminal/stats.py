"""Statistics as `stats` prints them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from nextspeaker.api.hosting import counted, excerpt, printable
from nextspeaker.api.hosting.archive import Part, SpeakerStats, Stats
from nextspeaker_service.cli.terminal.tables import table

_COMMONEST = 10
_NOTHING = "-"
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

_Row = list[str]


def report_of(part: Part, stats: Stats) -> dict[str, Any]:
    speakers = stats.speakers
    used = [key for key in _SHOWN_IF_USED if any(getattr(it, key) for it in speakers.values())]
    collections = [
        {"speaker": speaker, "collection": collection, "passages": n, "cited": it.cited[collection]}
        for speaker, it in speakers.items()
        for collection, n in it.passages.most_common()
    ]
    return {
        "graph": part.graph,
        **({"graph_version": part.version} if part.version else {}),
        **({"labels": dict(part.labels)} if part.labels else {}),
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


def as_text(part: Part, stats: Stats) -> str:
    report = report_of(part, stats)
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


def side_by_side(parts: Mapping[Part, Stats]) -> list[str]:
    """A table for each graph, with a column for each of its parts.

    Parts differ in size, so each count comes with its share or its mean.
    """
    tables = []
    for graph, own in groupby(parts, lambda part: part.graph):
        columns = list(own)
        rows = [*_headings(columns), *_comparison([parts[it] for it in columns])]
        tables.append(f"{printable(graph)}\n\n{table(rows)}")
    return tables


def _headings(parts: Sequence[Part]) -> Iterator[_Row]:
    if parts[0].version:
        yield ["version", *(it.version[:8] for it in parts)]
    for place, (name, _) in enumerate(parts[0].labels):
        yield [f"label {name}", *(it.labels[place][1] or "(none)" for it in parts)]


def _comparison(columns: Sequence[Stats]) -> Iterator[_Row]:
    gap = [""] * (len(columns) + 1)
    yield ["conversations", *(f"{it.conversations:,}" for it in columns)]
    for reason in _commonest([it.endings for it in columns]):
        yield [
            f"ended: {reason}",
            *(_share(it.endings[reason], it.conversations) for it in columns),
        ]
    yield from _work("", [list(it.speakers.values()) for it in columns], columns)
    for name in dict.fromkeys(name for it in columns for name in it.speakers):
        yield gap
        own = [[it.speakers[name]] if name in it.speakers else [] for it in columns]
        yield from _work(f"{name}: ", own, columns)
    if refusals := _commonest([it.refusals for it in columns])[:_COMMONEST]:
        yield gap
    for refusal in refusals:
        speaker, wanted, reason = refusal
        counts = (_mean(it.refusals[refusal], it) for it in columns)
        yield [f"{speaker} → {excerpt(wanted)} refused ({reason})", *counts]
    if edges := _commonest([it.edges for it in columns]):
        yield gap
    for edge in edges:
        yield [" → ".join(edge), *(_mean(it.edges[edge], it) for it in columns)]


def _work(
    prefix: str, speakers: Sequence[Sequence[SpeakerStats]], columns: Sequence[Stats]
) -> Iterator[_Row]:
    """For each column, the sums over some of its `speakers`. Rows of zeros are left out."""
    sums: list[Counter[str]] = [Counter() for _ in columns]
    for total, own in zip(sums, speakers, strict=True):
        for speaker in own:
            counts = _speaker("", speaker, list(_SHOWN_IF_USED))
            del counts["speaker"]
            total.update(counts)
    for key in dict.fromkeys(key for total in sums for key in total):
        if key != "turns" and not any(total[key] for total in sums):
            continue
        cells = (
            _share(total[key], total[key] + total["refused_hints"])
            if key == "legal_hints"
            else _mean(total[key], stats)
            for total, stats in zip(sums, columns, strict=True)
        )
        yield [prefix + key.replace("_", " "), *cells]


def _commonest(counters: Sequence[Counter[Any]]) -> list[Any]:
    return [key for key, _ in sum(counters, Counter()).most_common()]


def _share(count: int, whole: int) -> str:
    return f"{count:,} ({count / whole:.0%})" if whole else _NOTHING


def _mean(total: float, stats: Stats) -> str:
    """With what it comes to for each conversation."""
    if not total:
        return _NOTHING
    mean = total / stats.conversations
    if isinstance(total, float):
        return f"{total:,.4f} ({mean:,.4f} each)"
    return f"{total:,} ({mean:,.{2 if mean < 100 else 0}f} each)"
