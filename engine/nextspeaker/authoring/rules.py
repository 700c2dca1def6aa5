"""Proving a graph's `rules`.

A rule's `through` speaker is its gate. Take away the gate's edges, all but the one that a timeout
takes, and whatever can still reach the target goes round the gate. The rule holds if none of its
sources can.

The proof holds only if the gate really chooses. So each of its targets from which the rule's target
can be reached is recorded in the plan, and at run time only the gate's own hint can pick one: no
repair step can.

A group is one state. Its members speak whenever it has the floor, so a rule from or to a member is
proved for all of the groups that it is in.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nextspeaker.authoring.approvals import way_round
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.groups import Groups
from nextspeaker.authoring.paths import Targets, path_to, reach, reverse
from nextspeaker.authoring.spec import GraphSpec, RuleSpec
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.edges import Edges
from nextspeaker.plan.names import END, Roster
from nextspeaker.plan.plan import Plan, Rule


class Proof(NamedTuple):
    rules: tuple[Rule, ...]
    gates: dict[str, set[str]]  # for each gate, the targets that only its own hint can choose


def prove_rules(spec: GraphSpec, roster: Roster, edges: Edges, start: str, report: Report) -> Proof:
    rules, gates = [], defaultdict[str, set[str]](set)
    groups = Groups(spec, roster)
    for index, written in enumerate(spec.rules):
        where = ("rules", index)
        if written.to in spec.tools and not roster.find_target(written.to):
            continue
        if (
            report.gave_up
            or (rule := _resolved(written, roster, spec.tools, where, report)) is None
            or not _can_be_proved(rule, groups, where, report)
        ):
            continue
        timeout = roster.find_target(spec.speakers[rule.gate].on_timeout or "")
        bypass: Targets = {**edges, rule.gate: [timeout] if timeout else []}
        sources = groups.states_of(rule.source) if rule.source else []
        targets = groups.states_of(rule.target)
        if path := _counter_example(sources, targets, bypass, start):
            _report_broken(rule, path, where, report)
        elif reach(edges, sources or [start]).keys().isdisjoint(targets):
            message = f"nothing leads to {quoted(rule.target)}, so this rule proves nothing"
            report.warn(where, "vacuous_rule", message, "add the missing edge, or remove the rule")
        rules.append(rule)
        gates[rule.gate] |= reach(reverse(bypass), targets).keys() & edges[rule.gate]
    return Proof(tuple(rules), dict(gates))


def prove_tool_rules(spec: GraphSpec, plan: Plan, report: Report) -> None:
    """If a speaker has the same name, the rule is about the tool too only if that has `approve`."""
    for index, rule in enumerate(spec.rules):
        where, tool = ("rules", index), spec.tools.get(rule.to)
        if tool is None or (plan.roster.find_target(rule.to) and (rule.source or not tool.approve)):
            continue
        if rule.source is not None:
            report.error(
                (*where, "from"), "bad_rule", "a rule about a tool has no `from`", "remove it"
            )
        elif (gate := plan.roster.find(rule.through)) is None:
            report.unknown((*where, "through"), "speaker", rule.through, plan.speakers)
        elif fault := way_round(spec, plan.children, _all_who_speak(plan), rule.to, gate):
            message = (
                f"{quoted(rule.to)} can run without the approval of {quoted(gate)}: {fault.how}"
            )
            report.error(where, "broken_rule", message, fault.advice)


def _all_who_speak(plan: Plan) -> dict[str, str | None]:
    """As `reach` gives them, with each member just after its group."""
    targets = {name: [*it.members, *plan.edges[name]] for name, it in plan.speakers.items()}
    return reach(targets, [plan.start])


def _resolved(
    written: RuleSpec, roster: Roster, tools: Iterable[str], where: Where, report: Report
) -> Rule | None:
    source = roster.find(written.source or "")
    target, gate = roster.find_target(written.to), roster.find(written.through)
    names = {"from": written.source, "to": written.to, "through": written.through}
    for (key, spelling), found in zip(names.items(), (source, target, gate), strict=True):
        if spelling is not None and found is None:
            known = [*roster.position, *([END, *tools] if key == "to" else [])]
            report.unknown((*where, key), "speaker", spelling, known)
    if target and target == gate:
        report.error(where, "bad_rule", "`to` and `through` are the same speaker", "change one")
    elif target and gate and (source or written.source is None):
        return Rule(source=source or "", target=target, gate=gate)
    return None


def _can_be_proved(rule: Rule, groups: Groups, where: Where, report: Report) -> bool:
    """Reports a rule that needs an order, or a turn, which a group does not give its members."""
    of_source, of_target = (groups.of_member.get(it, []) for it in (rule.source, rule.target))
    if of_gate := groups.of_member.get(rule.gate):
        message = (
            f"{quoted(rule.gate)} is a member of {listed(of_gate)}, "
            "whose join may be met without it"
        )
        advice = "go through the group, and read this member's reply in a guard on its edge"
        report.error((*where, "through"), "bad_rule", message, advice)
    elif rule.gate in of_target:
        message = f"{quoted(rule.target)} is a member of {quoted(rule.gate)}, so it speaks first"
        report.error(where, "bad_rule", message, "go through a speaker that comes before the group")
    elif rule.source != rule.target and (shared := sorted({*of_source} & {*of_target})):
        message = (
            f"{quoted(rule.source)} and {quoted(rule.target)} speak at once in {listed(shared)}, "
            "so nobody can come between them"
        )
        report.error(where, "broken_rule", message, "take one of them out of the group")
    else:
        return True
    return False


def _counter_example(
    sources: Sequence[str], targets: Sequence[str], bypass: Targets, start: str
) -> list[str] | None:
    """With no `sources`, a path may begin at the start, or at an earlier turn of the target."""
    if not sources and start in targets:
        return [start]
    paths, wanted = [], set(targets)
    for origins in [sources] if sources else [[start], targets]:
        # From their targets, since a path from the target to itself needs at least one step.
        origin_of = {name: origin for origin in origins for name in bypass.get(origin, ())}
        before = reach(bypass, origin_of)
        if nearest := next((name for name in before if name in wanted), None):
            path = path_to(nearest, before)
            paths.append([origin_of[path[0]], *path])
    return min(paths, key=len, default=None)


def _report_broken(rule: Rule, path: list[str], where: Where, report: Report) -> None:
    advice = "remove one of those edges"
    if rule.gate in path[:-1]:
        advice = f"a timeout is not a turn, so change the on_timeout of {quoted(rule.gate)}"
    elif len(path) == 1:
        advice = "set another `start`"
    message = (
        f"{quoted(rule.target)} can be reached without a turn by {quoted(rule.gate)}: "
        + " -> ".join(path)
    )
    if path[-1] != rule.target:
        message += ", of which it is a member"
    report.error(where, "broken_rule", message, advice)
