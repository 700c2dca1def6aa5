"""Warnings: what loads, but is probably not what its author meant."""

import re
from collections.abc import Container, Iterator

from nextspeaker.authoring.cautions import caution, caution_on_groups, caution_on_offered_tools
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.paths import reach, reverse
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.guards import reads_data
from nextspeaker.plan.names import END, EVERYONE, MAX_NAME_LENGTH, Roster
from nextspeaker.plan.plan import Plan

_SENTENCE = re.compile(r"(?<=[.!?;。])\s|\n")
_DENIAL = re.compile(r"\b(?:never|not|cannot|nor)\b|n['’]t\b", re.IGNORECASE)
_ORDER = re.compile(
    r"(?:\bNEXT(?: SPEAKER)?[:：]|(?i:\bhand(?: it)?[ -]?(?:off|over|back) to(?: the)?))"
    r"[\s*`'\"@\[]{0,8}|\b(?=TERMINATE\b)"
)
_WORD_END = re.compile(r"(?<=\w)(?![\w-])")


def lint(spec: GraphSpec, plan: Plan, report: Report) -> None:
    sources = reverse(plan.edges)
    reachable = reach(plan.edges, [plan.start])
    _unreachable(plan, reachable.keys(), sources, report)
    _no_exit(spec, plan, [name for name in reachable if name != END], sources, report)
    _dead_ends(spec, plan, reachable.keys(), report)
    _duplicate_edges(spec, plan, report)
    _impossible_orders(plan, report)
    _mute_gates(plan, report)
    caution(plan, report)
    caution_on_groups(spec, plan, report)
    caution_on_offered_tools(spec.tools, report)
    used = {tool for speaker in plan.speakers.values() for tool in speaker.tools}
    for tool in plan.tools.keys() - used:
        advice = "list it in a speaker's `tools`, or remove it"
        report.warn(("tools", tool), "unused_tool", f"no speaker uses {quoted(tool)}", advice)
    searched = [it.knowledge.collections for it in plan.speakers.values() if it.knowledge]
    for name in set(spec.knowledge).difference(*searched):
        message, advice = (
            f"no speaker searches {quoted(name)}",
            "list it in a speaker's `knowledge`",
        )
        report.warn(("knowledge", name), "unused_collection", message, advice)


def _unreachable(
    plan: Plan, reachable: Container[str], sources: dict[str, list[str]], report: Report
) -> None:
    """A member is reached when its group is, so only the group is reported."""
    approvers = {tool.approve.by for tool in plan.tools.values() if tool.approve}
    for name, targets in plan.edges.items():
        if name in reachable or name in approvers or name in plan.members:
            continue
        where, advice = ("speakers", name), "add an edge to it, or remove it"
        if {*targets, *sources.get(name, ())} <= {name, END}:
            message = f"{quoted(name)} has no edge to or from another speaker"
            report.warn(where, "isolated_speaker", message, advice)
        else:
            message = f"no path from {quoted(plan.start)} leads to {quoted(name)}"
            report.warn(where, "unreachable_speaker", message, advice)


def _no_exit(
    spec: GraphSpec, plan: Plan, reachable: list[str], sources: dict[str, list[str]], report: Report
) -> None:
    """One warning for each loop, and none for those who only lead into it."""
    explained = set(reach(sources, [END]))
    for name in reachable:
        walk: dict[str, None] = {}
        while name not in explained and name not in walk:
            walk[name] = None
            name = next(iter(plan.edges[name]), name)
        explained.update(walk)
        if name in walk and plan.edges[name]:
            loop = [*list(walk)[list(walk).index(name) :], name]
            message = f"END cannot be reached from the loop {' -> '.join(loop)}"
            report.warn(
                _edges_of(spec, name), "no_exit", message, "give one of them an edge to END"
            )


def _dead_ends(spec: GraphSpec, plan: Plan, reachable: Container[str], report: Report) -> None:
    written = spec.transitions or {}
    enders = {
        plan.roster.find(source) or source
        for source, edges in written.items()
        if any(plan.roster.find_target(edge.to) == END for edge in edges)
    }
    for name, targets in plan.edges.items():
        unasked = enders and not enders & {name, EVERYONE} and list(targets) == [END]
        if name in reachable and (unasked or not targets):
            message = f"{quoted(name)} has no edges, so its turn ends the conversation"
            advice = "give it edges, or one to END if that is meant"
            report.warn(_edges_of(spec, name), "dead_end", message, advice)


def _duplicate_edges(spec: GraphSpec, plan: Plan, report: Report) -> None:
    seen, find = set(), plan.roster.find_target
    for source, edges in (spec.transitions or {}).items():
        for index, edge in enumerate(edges):
            key = (find(source) or source, find(edge.to) or edge.to, edge.when, edge.max)
            if key in seen:
                message = f"the edge from {quoted(key[0])} to {quoted(key[1])} is written twice"
                report.warn(("transitions", source, index), "duplicate_edge", message, "remove one")
            seen.add(key)


def _impossible_orders(plan: Plan, report: Report) -> None:
    for name, speaker in plan.speakers.items():
        for wanted in dict.fromkeys(_ordered_names(speaker.instructions, plan.roster)):
            if wanted not in plan.edges[name]:
                message = f"{quoted(name)} is told to name {quoted(wanted)}, but has no such edge"
                advice = f"add the edge, or name one of {listed(plan.edges[name])}"
                if name in plan.members:
                    advice = "a member cannot name who is next, so give it an `output` for guards"
                where = ("speakers", name, "instructions")
                report.warn(where, "impossible_instruction", message, advice)


def _ordered_names(instructions: str, roster: Roster) -> Iterator[str]:
    for sentence in _SENTENCE.split(instructions):
        denial = _DENIAL.search(sentence)
        for order in _ORDER.finditer(sentence, 0, denial.start() if denial else len(sentence)):
            rest = sentence[order.end() : order.end() + MAX_NAME_LENGTH + 1]
            spellings = [rest[: end.start()] for end in _WORD_END.finditer(rest)][::-1]
            if name := next(filter(None, map(roster.find, spellings)), None):
                yield name
            elif spellings and spellings[-1] in (END, "TERMINATE"):
                yield END


def _mute_gates(plan: Plan, report: Report) -> None:
    for name, targets in plan.gates.items():
        kind, remote = plan.speakers[name].kind, plan.speakers[name].remote
        edges = plan.edges[name]
        unguarded = [it for it in edges if it in targets and not reads_data(edges[it])]
        if unguarded and (
            kind in ("graph", "parallel")
            or (remote and remote.a2a)
            or (kind in ("llm", "script") and not plan.speakers[name].routing.hints)
        ):
            message = f"a rule needs {quoted(name)} to name who is next, but it gives no hints"
            advice = "make it a person, a function, or a model with hints on"
            if kind == "parallel":
                advice = f"give its edges to {listed(unguarded)} a guard that reads `replies`"
            elif remote:
                advice = f"give its edges to {listed(unguarded)} a guard that reads `data`"
            report.warn(("speakers", name), "mute_gate", message, advice)


def _edges_of(spec: GraphSpec, name: str) -> Where:
    return ("transitions" if name in (spec.transitions or {}) else "speakers", name)
