"""Proving a graph's `rules`.

A rule's `through` speaker is its gate. Take away the gate's edges, all but the one that a timeout
takes, and whatever can still reach the target goes round the gate. The rule holds if none of its
sources can. At run time the same set is what the gate's silence may not lead to.
"""

from typing import NamedTuple

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.edges import EdgeMap
from nextspeaker.authoring.paths import Targets, path_to, reach, reverse
from nextspeaker.authoring.spec import GraphSpec, RuleSpec
from nextspeaker.base.text import quoted
from nextspeaker.plan.names import END, Roster

# For each gate, the targets that only its own word can choose.
Consents = dict[str, frozenset[str]]


class _Rule(NamedTuple):
    source: str | None
    target: str
    gate: str


def prove_rules(
    spec: GraphSpec, roster: Roster, edges: EdgeMap, start: str, report: Report
) -> Consents:
    consents: Consents = {}
    for index, written in enumerate(spec.rules):
        where = ("rules", index)
        if report.gave_up or (rule := _resolved(written, roster, where, report)) is None:
            continue
        timeout = roster.find_target(spec.speakers[rule.gate].on_timeout or "")
        bypass: Targets = {**edges, rule.gate: [timeout] if timeout else []}
        if path := _counter_example(rule, bypass, start):
            _report_broken(rule, path, where, report)
        elif rule.target not in reach(edges, [rule.source or start]):
            message = f"nothing leads to {quoted(rule.target)}, so this rule proves nothing"
            report.warn(where, "vacuous_rule", message, "add the missing edge, or remove the rule")
        unsafe = reach(reverse(bypass), [rule.target]).keys() & edges[rule.gate]
        consents[rule.gate] = consents.get(rule.gate, frozenset()) | unsafe
    return consents


def _resolved(written: RuleSpec, roster: Roster, where: Where, report: Report) -> _Rule | None:
    source = roster.find(written.source or "")
    target, gate = roster.find_target(written.to), roster.find(written.through)
    names = {"from": written.source, "to": written.to, "through": written.through}
    for (key, spelling), found in zip(names.items(), (source, target, gate), strict=True):
        if spelling is not None and found is None:
            known = [*roster.position, *([END] if key == "to" else [])]
            report.unknown((*where, key), "speaker", spelling, known)
    if target and target == gate:
        report.error(where, "bad_rule", "`to` and `through` are the same speaker", "change one")
    elif target and gate and (source or written.source is None):
        return _Rule(source, target, gate)
    return None


def _counter_example(rule: _Rule, bypass: Targets, start: str) -> list[str] | None:
    if rule.source is None and start == rule.target:
        return [start]
    paths = []
    for source in [rule.source] if rule.source else [start, rule.target]:
        # From its targets, since a path from the target to itself needs at least one step.
        if rule.target in (before := reach(bypass, bypass.get(source, ()))):
            paths.append([source, *path_to(rule.target, before)])
    return min(paths, key=len, default=None)


def _report_broken(rule: _Rule, path: list[str], where: Where, report: Report) -> None:
    advice = "remove one of those edges"
    if rule.gate in path[:-1]:
        advice = f"a timeout is not a turn, so change the on_timeout of {quoted(rule.gate)}"
    elif len(path) == 1:
        advice = "set another `start`"
    message = (
        f"{quoted(rule.target)} can be reached without a turn by {quoted(rule.gate)}: "
        + " -> ".join(path)
    )
    report.error(where, "broken_rule", message, advice)
