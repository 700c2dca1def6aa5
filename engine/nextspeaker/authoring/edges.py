"""Expanding `transitions`, `teams`, `forbidden` and wildcards into single edges."""

from collections.abc import Iterator
from typing import NamedTuple

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.groups import Groups
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.plan.edges import Edge, Edges
from nextspeaker.plan.names import END, EVERYONE, Roster

_UNCONDITIONAL = Edge()
_IMPLIED_END = Edge(implied=True)


class _Pair(NamedTuple):
    source: str
    target: str
    edge: Edge
    # How many of its two ends are spelt out. The most exact entry for a pair is the one that holds.
    exactness: int
    where: Where = ()


def expand_edges(
    spec: GraphSpec, roster: Roster, groups: Groups, report: Report, max_edges: int
) -> Edges:
    """A member of a group never has the floor, so it has no edges, not even one to END."""
    pairs: dict[str, dict[str, list[_Pair]]] = {name: {} for name in roster.position}
    expansion = _Expansion(roster, groups, report)
    for count, pair in enumerate(expansion.allowed(spec), start=1):
        if count > max_edges:
            message = f"more edges than input_limits.edges ({max_edges:,})"
            report.error(("transitions",), "too_many_edges", message, "list the ones you need")
            break
        pairs[pair.source].setdefault(pair.target, []).append(pair)

    anyone_may_end = not any(END in targets for targets in pairs.values())
    for source, targets in pairs.items():
        if (anyone_may_end or not targets) and source not in groups.of_member:
            targets[END] = [_Pair(source, END, _IMPLIED_END, 0)]
    for source, forbidden in expansion.forbidden(spec):
        for target in forbidden & pairs[source].keys():
            del pairs[source][target]

    def in_order(target: str) -> int:
        return roster.position.get(target, len(roster.position))

    return {
        source: {target: _most_exact(targets[target]) for target in sorted(targets, key=in_order)}
        for source, targets in pairs.items()
    }


def places_of_edges(
    spec: GraphSpec, roster: Roster, groups: Groups
) -> dict[tuple[str, str], Where]:
    """By source and target: the entry that holds for that pair, even if it is `forbidden`."""
    best: dict[tuple[str, str], _Pair] = {}
    for pair in _Expansion(roster, groups, Report("")).allowed(spec):
        if pair.exactness > best.setdefault(key := (pair.source, pair.target), pair).exactness:
            best[key] = pair
    return {key: pair.where for key, pair in best.items()}


def _most_exact(pairs: list[_Pair]) -> tuple[Edge, ...]:
    if len(pairs) == 1:
        return (pairs[0].edge,)
    best = max(pair.exactness for pair in pairs)
    return tuple(pair.edge for pair in pairs if pair.exactness == best)


class _Expansion:
    def __init__(self, roster: Roster, groups: Groups, report: Report) -> None:
        self._roster = roster
        self._report = report
        self._members = groups.of_member
        self._everyone = [name for name in roster.position if name not in self._members]

    def allowed(self, spec: GraphSpec) -> Iterator[_Pair]:
        if spec.transitions is None and spec.teams is None:
            yield from _all_pairs(self._everyone, ("speakers",))
        for team, members in (spec.teams or {}).items():
            found = (self._names(name, ("teams", team, i)) for i, name in enumerate(members))
            yield from _all_pairs(
                list({name: None for names in found for name in names}), ("teams", team)
            )
        for written, entries in (spec.transitions or {}).items():
            sources = self._names(written, ("transitions", written))
            for index, entry in enumerate(entries):
                edge = Edge(when=entry.when, max=entry.max)
                where = ("transitions", written, index)
                targets = self._names(entry.to, where, may_end=True)
                exactness = (written != EVERYONE) + (entry.to != EVERYONE)
                for source in sources:
                    for target in targets:
                        if source != target or exactness == 2:
                            yield _Pair(source, target, edge, exactness, where)

    def forbidden(self, spec: GraphSpec) -> Iterator[tuple[str, set[str]]]:
        for written, names in spec.forbidden.items():
            targets: set[str] = set()
            for name, index in {name: index for index, name in enumerate(names)}.items():
                targets.update(self._names(name, ("forbidden", written, index), may_end=True))
            for source in self._names(written, ("forbidden", written)):
                yield source, targets

    def _names(self, written: str, where: Where, *, may_end: bool = False) -> list[str]:
        if written == EVERYONE:
            return self._everyone
        name = self._roster.find_target(written)
        if name == END and not may_end:
            self._report.error(where, "end_speaks", "END can only be a target", "remove it here")
        elif name is None:
            known = [*self._everyone, END] if may_end else self._everyone
            self._report.unknown(where, "speaker", written, known)
        elif name not in self._members:  # a team may hold one; `group_checks` refuses the rest
            return [name]
        return []


def _all_pairs(names: list[str], where: Where) -> Iterator[_Pair]:
    return (_Pair(a, b, _UNCONDITIONAL, 0, where) for a in names for b in names if a != b)
