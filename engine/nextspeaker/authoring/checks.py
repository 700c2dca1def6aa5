"""The errors in a graph that its schema cannot see."""

import itertools
import re
import unicodedata
from collections.abc import Mapping
from typing import get_args

import msgspec

from nextspeaker.authoring.approvals import check_approve, check_approvers
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.groups import Groups
from nextspeaker.authoring.memory import ignored_size
from nextspeaker.authoring.model_keys import check_model_keys
from nextspeaker.authoring.prompt_keys import check_prompt_keys
from nextspeaker.authoring.remotes import CONNECTION_KEYS, check_http_tool, check_remote_speaker
from nextspeaker.authoring.spec import (
    FallbackSpec,
    GraphSpec,
    McpSpec,
    MemorySpec,
    RoutingSpec,
    SpeakerSpec,
    ToolSpecs,
)
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.plan import guards, variables
from nextspeaker.plan.edges import Edge, Edges
from nextspeaker.plan.names import END_KEYS, EVERYONE, MAX_NAME_LENGTH, Roster, name_key
from nextspeaker.plan.output import Output
from nextspeaker.plan.plan import CODE_KINDS, Kind, Plan

_ALL_BUT_GROUPS = tuple(kind for kind in get_args(Kind) if kind != "parallel")
_KINDS_WITH_KEY: dict[str, tuple[Kind, ...]] = {
    "instructions": ("llm",),
    "prompt": ("llm",),
    "model": ("llm",),
    "output_retries": ("llm",),
    "replies": ("script",),
    "call": CODE_KINDS,
    "graph": ("graph",),
    "tools": ("llm",),
    "parallel_tools": ("llm",),
    "speakers": ("parallel",),
    "join": ("parallel",),
    "when_busy": ("human",),
    "memory": ("llm", *CODE_KINDS),
    "knowledge": ("llm", *CODE_KINDS),
    "sets": ("llm", *CODE_KINDS, "human", "graph"),
    "timeout": ("human", *CODE_KINDS),
    "on_timeout": ("human",),
    "require_next": ("human",),
    **dict.fromkeys(CONNECTION_KEYS, ("remote",)),
    **dict.fromkeys(("output", "output_schema", "audience"), _ALL_BUT_GROUPS),
}
_REQUIRED_KEY: dict[Kind, tuple[str, str]] = {
    "script": ("replies", 'replies: ["Hello."]'),
    "function": ("call", 'call: "module:function"'),
    "graph": ("graph", "graph: other.yaml"),
    "parallel": ("speakers", "speakers: [one, another]"),
}
_LARGEST_EXPANSION = 64
_CALL = re.compile(r"[\w-]+|[\w.-]+:[\w.]+")
_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)  # what model servers accept


def check_graph(
    spec: GraphSpec,
    roster: Roster,
    groups: Groups,
    outputs: Mapping[str, Output],
    report: Report,
    limits: InputLimits,
) -> None:
    checks = _Checks(spec, roster, groups, report)
    checks.names(limits)
    checks.variables(limits)
    checks.collections()
    checks.routing(spec.routing, ("routing",))
    checks.template(spec.task, ("task",))
    checks.memory(spec.memory, ("memory",))
    if spec.start is not None:
        checks.speaker_name(spec.start, ("start",))
    for name, speaker in spec.speakers.items():
        checks.speaker(name, speaker)
    for source, edges in (spec.transitions or {}).items():
        for index, edge in enumerate(edges):
            checks.guard(edge.when, ("transitions", source, index, "when"))
            checks.data_read(source, edge.when, outputs, ("transitions", source, index, "when"))
    check_tools(spec.tools, report)
    check_approvers(spec, roster, report)
    check_model_keys(spec, report)
    check_prompt_keys(spec, report)


def check_timeouts(spec: GraphSpec, roster: Roster, edges: Edges, report: Report) -> None:
    for name, speaker in spec.speakers.items():
        where = ("speakers", name, "on_timeout")
        if speaker.on_timeout is None or report.has_error_at(where):
            continue
        if roster.find_target(speaker.on_timeout) not in edges[name]:
            message = f"{quoted(name)} has no edge to {quoted(speaker.on_timeout)}"
            report.error(where, "no_edge", message, suggest(speaker.on_timeout, edges[name]))
        elif not speaker.timeout and not report.has_error_at(("speakers", name, "timeout")):
            report.error(where, "missing_key", "on_timeout has no timeout", "add `timeout: 1h`")


def check_prices(plan: Plan, report: Report) -> None:
    speakers = (speaker for one in plan.family for speaker in one.speakers.values())
    if plan.limits.max_cost and not all(model.prices for it in speakers for model in it.models):
        message = "max_cost cannot count the calls of a model that has no prices"
        advice = "give each model `prices: {input: ..., output: ...}`, for a million tokens"
        report.error(("limits", "max_cost"), "missing_key", message, advice)


def check_size(plan: Plan, report: Report, limits: InputLimits) -> None:
    """A plan repeats shared keys for each speaker, so a small file can make a huge one."""
    room = limits.graph_bytes * _LARGEST_EXPANSION
    parts = ((speaker, plan.edges[name]) for name, speaker in plan.speakers.items())
    for part in itertools.chain(parts, plan.teams.values()):
        if (room := room - len(msgspec.json.encode(part))) < 0:
            message = (
                f"with shared keys written out for each speaker, it is over {_LARGEST_EXPANSION} "
                f"times input_limits.graph_bytes ({limits.graph_bytes:,} bytes)"
            )
            report.error(("speakers",), "too_large", message, "shorten them, or raise the limit")
            return


def check_tools(tools: ToolSpecs, report: Report) -> None:
    for name, tool in tools.items():
        where = ("tools", name)
        if not _TOOL_NAME.fullmatch(name):
            message = f"models cannot call a tool named {quoted(name)}"
            report.error(where, "bad_name", message, "use up to 64 of a-z, A-Z, 0-9, _ and -")
        is_http = bool(tool.http) or report.has_error_at((*where, "http", "url"))
        if [bool(tool.call), is_http, *_given(tool.mcp)].count(True) != 1:
            advice = "give one of `call`, `http`, `mcp: {command: [...]}` and `mcp: {url: ...}`"
            report.error(where, "bad_value", f"tool {quoted(name)} is not defined once", advice)
        _check_call(tool.call, (*where, "call"), report)
        check_http_tool(tool, where, report)
    check_approve(tools, report)


def _given(mcp: McpSpec | None) -> list[bool]:
    return [bool(mcp.command), bool(mcp.url)] if mcp else []


def _check_call(call: str, where: Where, report: Report) -> None:
    if call and not _CALL.fullmatch(call):
        message = f"{quoted(call)} does not name a function"
        report.error(where, "bad_value", message, 'write "module:function"')


def name_fault(name: str) -> str | None:
    if not name.strip():
        return "is empty"
    if len(name) > MAX_NAME_LENGTH:
        return f"is longer than {MAX_NAME_LENGTH} characters"
    if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in name):
        return "holds a line break or a control character"
    return None


class _Checks:
    def __init__(self, spec: GraphSpec, roster: Roster, groups: Groups, report: Report) -> None:
        self._spec = spec
        self._groups = groups
        self._roster = roster
        self._report = report
        self._declared = {name.casefold() for name in spec.variables}

    def names(self, limits: InputLimits) -> None:
        error, speakers = self._report.error, self._spec.speakers
        if fault := name_fault(self._spec.name):
            error(("name",), "bad_name", f"the graph's name {fault}", "set `name`")
        if not speakers:
            error(("speakers",), "no_speakers", "there are no speakers", "add at least one")
        if len(speakers) > limits.speakers:
            message = (
                f"{len(speakers):,} speakers, and input_limits.speakers is {limits.speakers:,}"
            )
            error(("speakers",), "too_many_speakers", message, "split the graph")
        seen: dict[str, str] = {}
        for name in speakers:
            key, where = name_key(name.strip()), ("speakers", name)
            if fault := name_fault(name):
                error(where, "bad_name", f"the name {quoted(name)} {fault}", "rename it")
            elif key in END_KEYS or key == EVERYONE:
                error(where, "reserved_name", f"the name {quoted(name)} is reserved", "rename it")
            elif (first := seen.setdefault(key, name)) != name:
                message = f"a hint cannot tell {quoted(name)} from {quoted(first)}"
                error(where, "duplicate_name", message, "rename one")

    def variables(self, limits: InputLimits) -> None:
        error, seen = self._report.error, {variables.HISTORY}
        for name, default in self._spec.variables.items():
            where = ("variables", name)
            if not variables.NAME.fullmatch(name):
                message = f"{quoted(name)} cannot be a variable's name"
                error(where, "bad_name", message, "use letters, digits and _")
            elif name.casefold() in seen:
                error(where, "duplicate_name", f"the name {quoted(name)} is taken", "rename it")
            elif default is None:
                message = f"variable {quoted(name)} has no default to take its type from"
                error(where, "bad_value", message, 'give it one, such as "" or 0')
            seen.add(name.casefold())
        if len(msgspec.json.encode(self._spec.variables)) > limits.variables_bytes:
            message = f"larger than input_limits.variables_bytes ({limits.variables_bytes:,})"
            error(("variables",), "too_large", f"the variables are {message}", "shorten them")

    def speaker(self, name: str, speaker: SpeakerSpec) -> None:
        where = ("speakers", name)
        self._keys_fit_kind(name, speaker)
        self.template(speaker.instructions, (*where, "instructions"), also=variables.HISTORY)
        self.memory(speaker.memory, (*where, "memory"))
        if speaker.kind in CODE_KINDS and speaker.memory and speaker.memory.kind == "summary":
            message, advice = "only a model can keep a summary", "use token_buffer"
            self._report.error((*where, "memory"), "wrong_kind", message, advice)
        for index, member in enumerate(speaker.audience or ()):
            if self._roster.members(member) is None:
                known = self._roster.groups
                self._report.unknown((*where, "audience", index), "audience member", member, known)
        if speaker.routing:
            self.routing(speaker.routing, (*where, "routing"))
        if speaker.kind == "remote":
            check_remote_speaker(speaker, where, self._report)
        else:
            _check_call(speaker.call, (*where, "call"), self._report)
        for index, tool in enumerate(speaker.tools):
            if tool not in self._spec.tools:
                at, advice = (*where, "tools", index), "declare it under `tools`"
                self._report.unknown(at, "tool", tool, self._spec.tools, advice)
        for index, variable in enumerate(speaker.sets):
            self._variable(variable, (*where, "sets", index))

    def collections(self) -> None:
        declared = self._spec.knowledge
        for name in declared:
            if fault := name_fault(name):
                message = f"the name {quoted(name)} {fault}"
                self._report.error(("knowledge", name), "bad_name", message, "rename it")
        for speaker, keys in self._spec.speakers.items():
            for name in keys.knowledge.collections if keys.knowledge else ():
                if name not in declared:
                    where, advice = (
                        ("speakers", speaker, "knowledge"),
                        "declare it under `knowledge`",
                    )
                    self._report.unknown(where, "collection", name, declared, advice)

    def guard(self, source: str, where: Where) -> None:
        try:
            reads = guards.compile_guard(source).syntax.reads if source else set()
        except guards.GuardError as error:
            advice = 'write CEL, such as "vars.amount > 0 && turns < 9"'
            self._report.error(where, "bad_guard", f"the guard cannot work: {error}", advice)
            return
        for table, _, name in sorted(read.partition(".") for read in reads):
            if name and table == "vars" and name not in self._spec.variables:
                self._report.unknown(where, "variable", name, self._spec.variables)
            elif name and table == "visits" and name not in self._spec.speakers:
                self._report.unknown(where, "speaker", name, self._spec.speakers)

    def data_read(
        self, source: str, guard: str, outputs: Mapping[str, Output], where: Where
    ) -> None:
        """Under "*", it is enough that one speaker has the field."""
        if not (guards.reads_data([Edge(when=guard)]) and guards.compile_guard(guard).reads_data):
            return
        names = self._spec.speakers if source == EVERYONE else [self._roster.find(source) or ""]
        # A member has no edges, and `group_guards` checks a group's.
        apart = self._groups.of_member.keys() | self._groups.members.keys()
        names = [name for name in names if name not in apart]
        written = [self._spec.speakers[it] for it in names if it in self._spec.speakers]
        if written and all(it.output is None and it.output_schema is None for it in written):
            message = f"the guard reads `data`, but {quoted(source)} has no output"
            self._report.error(where, "bad_guard", message, "give it one")
        elif schemas := [outputs[name] for name in names if name in outputs]:
            fields = [field for output in schemas for field in output.fields]
            for read in sorted(guards.compile_guard(guard).syntax.reads):
                table, _, name = read.partition(".")
                if table == "data" and name and not any(it.may_have(name) for it in schemas):
                    self._report.unknown(where, "field", name, fields)

    def _keys_fit_kind(self, name: str, speaker: SpeakerSpec) -> None:
        where = ("speakers", name)
        if self._report.has_error_at((*where, "kind")):
            return
        for key, kinds in _KINDS_WITH_KEY.items():
            if key in speaker.model_fields_set and speaker.kind not in kinds:
                message = f"{quoted(name)} is of kind {speaker.kind}, which has no {quoted(key)}"
                advice = f"remove the key, or set `kind: {kinds[0]}`"
                if speaker.kind == "parallel":
                    advice = "remove the key, or give it to the members"
                self._report.error((*where, key), "wrong_kind", message, advice)
        key, example = _REQUIRED_KEY.get(speaker.kind, ("kind", ""))
        if not getattr(speaker, key) and not self._report.has_error_at((*where, key)):
            message = f"{speaker.kind} speaker {quoted(name)} has no {quoted(key)}"
            self._report.error(where, "missing_key", message, f"add `{example}`")

    def routing(self, routing: RoutingSpec, where: Where) -> None:
        for key in ("on_illegal", "on_missing"):
            for index, step in enumerate(getattr(routing, key) or ()):
                if isinstance(step, FallbackSpec):
                    self.speaker_name(step.fallback, (*where, key, index))

    def memory(self, spec: MemorySpec | None, where: Where) -> None:
        if spec and (key := ignored_size(spec)) and not self._report.has_error_at((*where, "kind")):
            message = f"this kind of memory has no {quoted(key)}"
            self._report.error((*where, key), "wrong_kind", message, "remove it, or change `kind`")

    def template(self, text: str, where: Where, also: str = "") -> None:
        for name in dict.fromkeys(variables.placeholders(text)):
            if name.casefold() != also:
                self._variable(name, where, f"for the text itself, write {variables.escaped(name)}")

    def _variable(self, name: str, where: Where, otherwise: str = "") -> None:
        if name.casefold() not in self._declared:
            self._report.unknown(where, "variable", name, self._spec.variables, otherwise)

    def speaker_name(self, name: str, where: Where) -> None:
        if self._roster.find(name) is None:
            self._report.unknown(where, "speaker", name, self._roster.position)
