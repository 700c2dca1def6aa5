"""Errors in tools' `approve`, and the proof of a rule about a tool."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.paths import path_to
from nextspeaker.authoring.spec import GraphSpec, ToolSpec, ToolSpecs
from nextspeaker.base.text import quoted
from nextspeaker.base.url_templates import UrlTemplate
from nextspeaker.plan.guards import GuardError, compile_guard
from nextspeaker.plan.names import Roster, name_key
from nextspeaker.plan.plan import Plan, ToolSource

_Tool = ToolSpec | ToolSource


def check_approve(tools: ToolSpecs, report: Report) -> None:
    """What holds for a config's tools as well as a graph's."""
    guarded = {name: tool for name, tool in tools.items() if tool.approve}
    for name, tool in tools.items():
        if tool.approve is None:
            if twin := next((it for it in guarded if overlap(guarded[it], tool)), None):
                message = f"{quoted(name)} is the tool {quoted(twin)} again, without its approval"
                report.error(
                    ("tools", name), "unapproved_tool", message, "give it one, or remove it"
                )
        elif tool.approve.when:
            try:
                compile_guard(tool.approve.when, True)
            except GuardError as error:
                where, advice = (
                    ("tools", name, "approve", "when"),
                    'write CEL, such as "args.amount > 100"',
                )
                report.error(where, "bad_guard", f"the guard cannot work: {error}", advice)


def check_approvers(spec: GraphSpec, roster: Roster, report: Report) -> None:
    seats = [name for name, speaker in spec.speakers.items() if speaker.kind == "human"]
    for name, tool in spec.tools.items():
        if tool.approve is None:
            continue
        where = ("tools", name, "approve")
        if roster.find(tool.approve.by) not in seats:
            report.unknown((*where, "by"), "seat", tool.approve.by, seats)
        if tool.approve.when and not report.has_error_at((*where, "when")):
            for read in sorted(compile_guard(tool.approve.when, True).syntax.reads):
                if (
                    variable := read.removeprefix("vars.")
                ) != read and variable not in spec.variables:
                    report.unknown((*where, "when"), "variable", variable, spec.variables)


def check_children_tools(spec: GraphSpec, children: Mapping[str, Plan], report: Report) -> None:
    """Two folders may mean the same code by one `call`, so it is taken to be the same."""
    for speaker, child in children.items():
        for _, name, theirs in _tools_within(child):
            for tool in spec.tools.values():
                if bool(tool.approve) != bool(theirs.approve) and overlap(tool, theirs):
                    message = (
                        f"{quoted(speaker)} has {quoted(name)} too, and only one has it approved"
                    )
                    where = ("speakers", speaker, "graph")
                    report.error(where, "unapproved_tool", message, "give it `approve` in both")


def _tools_within(child: Plan) -> Iterator[tuple[str, str, _Tool]]:
    """Each with the speaker who has it, and its name."""
    for plan in child.family:
        for speaker, keys in plan.speakers.items():
            yield from ((speaker, name, plan.tools[name]) for name in keys.tools)


class WayRound(NamedTuple):
    how: str
    advice: str


def way_round(
    spec: GraphSpec,
    children: Mapping[str, Plan],
    reached: dict[str, str | None],
    tool: str,
    gate: str,
) -> WayRound | None:
    """None if each call of the tool, under any name and in any child, waits for the gate."""
    for speaker in (name for name in reached if name in spec.speakers):
        own = (("", it, spec.tools[it]) for it in spec.speakers[speaker].tools if it in spec.tools)
        for inner, name, entry in _tools_within(children[speaker]) if speaker in children else own:
            if not overlap(entry, spec.tools[tool]):
                continue
            path = " -> ".join(filter(None, [*path_to(speaker, reached), inner]))
            approve, how = entry.approve, f"{path} calls {name}"
            if approve is None or name_key(approve.by) != name_key(gate):
                return WayRound(how, f"give it `approve: {{by: {gate}}}`")
            if approve.when:
                return WayRound(f"{how} while {quoted(approve.when)} is false", "remove `when`")
    return None


def overlap(one: _Tool, other: _Tool) -> bool:
    """Whether two entries of `tools` may lead to the same code."""
    if one.http and other.http:
        urls = UrlTemplate(one.http.url), UrlTemplate(other.http.url)
        return one.http.method == other.http.method and urls[0].may_equal(urls[1])
    if not (one.mcp and other.mcp):
        return bool(one.call) and one.call == other.call
    a, b = one.mcp, other.mcp
    is_same_server = (a.command, a.url.rstrip("/")) == (b.command, b.url.rstrip("/"))
    return is_same_server and bool(not a.only or not b.only or {*a.only} & {*b.only})
