"""Errors in tools' `approve`, and the proof of a rule about a tool."""

from collections.abc import Mapping
from typing import NamedTuple

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.paths import path_to
from nextspeaker.authoring.spec import GraphSpec, ToolSpec, ToolSpecs
from nextspeaker.base.text import quoted
from nextspeaker.plan.guards import GuardError, compile_guard
from nextspeaker.plan.names import Roster
from nextspeaker.plan.plan import ToolSource

_Tool = ToolSpec | ToolSource


def check_approve(tools: ToolSpecs, report: Report) -> None:
    """What holds for a config's tools as well as a graph's."""
    guarded = {name: tool for name, tool in tools.items() if tool.approve}
    for name, tool in tools.items():
        if tool.approve is None:
            if twin := next((it for it in guarded if _overlap(guarded[it], tool)), None):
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


def check_children_tools(
    spec: GraphSpec, folder: str, children: Mapping[str, CompiledGraph], report: Report
) -> None:
    """The same `call` means the same code only in the same folder, or if the config offers it."""
    for name, tool in spec.tools.items():
        for speaker, child in children.items() if tool.approve else ():
            is_offered = bool(tool.call) and ":" not in tool.call
            related = (it for it in child.family if is_offered or it.folder == folder)
            others = (other for it in related for other in it.plan.tools.values())
            if any(_overlap(tool, other) and not other.approve for other in others):
                message = f"{quoted(speaker)} has the tool {quoted(name)}, without its approval"
                where = ("speakers", speaker, "graph")
                report.error(where, "unapproved_tool", message, "give it one there too")


class WayRound(NamedTuple):
    how: str
    advice: str


def way_round(
    spec: GraphSpec, roster: Roster, reached: dict[str, str | None], tool: str, gate: str
) -> WayRound | None:
    """None if each call of the tool, under any name, waits for the gate."""
    for speaker in (name for name in reached if name in spec.speakers):
        for name in spec.speakers[speaker].tools:
            if name not in spec.tools or not _overlap(spec.tools[name], spec.tools[tool]):
                continue
            approve, how = (
                spec.tools[name].approve,
                f"{' -> '.join(path_to(speaker, reached))} calls {name}",
            )
            if approve is None or roster.find(approve.by) != gate:
                return WayRound(how, f"give it `approve: {{by: {gate}}}`")
            if approve.when:
                return WayRound(f"{how} while {quoted(approve.when)} is false", "remove `when`")
    return None


def _overlap(one: _Tool, other: _Tool) -> bool:
    """Whether two entries of `tools` may lead to the same code."""
    if not (one.mcp and other.mcp):
        return bool(one.call) and one.call == other.call
    a, b = one.mcp, other.mcp
    is_same_server = (a.command, a.url.rstrip("/")) == (b.command, b.url.rstrip("/"))
    return is_same_server and bool(not a.only or not b.only or {*a.only} & {*b.only})
