"""What a graph that arrives over the wire may name."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from nextspeaker.authoring.compiler import read_document, read_spec
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.model_keys import check_untrusted_extra_body
from nextspeaker.authoring.remotes import CONNECTION_KEYS
from nextspeaker.authoring.spec import GraphSpec, ModelSpec, ToolSpec
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.guard_syntax import GuardSyntax
from nextspeaker.plan.guards import GuardError, compile_guard
from nextspeaker.plan.names import name_key
from nextspeaker.plan.plan import DEFAULT_PROVIDER

# CEL functions that build text or lists. A few of them, chained, can take any amount of memory.
_COSTLY_CALLS = frozenset({"replace", "join", "format", "split", "strings.quote"})
# What a loop may do, once for each reply, with a value from outside it. None of these copies text.
_CHEAP_TO_REPEAT = frozenset(
    {"_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "_&&_", "_||_", "!_", "_?_:_", "_[_]", "@in"}
    | {"_-_", "-_", "_*_", "_/_", "_%_", "int", "double", "size"}
    | {"contains", "startsWith", "endsWith"}
)
_LONGEST_GUARD = 300


class Offer(NamedTuple):
    """The bare names that the operator's config offers."""

    providers: Collection[str]
    functions: Collection[str]
    tools: Mapping[str, ToolSpec]
    remotes: Collection[str]


def read_untrusted_spec(yaml: str, report: Report, limits: InputLimits, offer: Offer) -> GraphSpec:
    spec = _with_offered_tools(read_spec(read_document(yaml, report, limits), report), offer)
    _check_trust(spec, offer, report)
    check_untrusted_extra_body(spec, report)
    return _with_offered_approvals(spec, offer, report)


def _with_offered_approvals(spec: GraphSpec, offer: Offer, report: Report) -> GraphSpec:
    """An offered tool's `approve` is applied to each call anyway. Here it is for checks to see."""
    tools = dict(spec.tools)
    for name, tool in spec.tools.items():
        offered = offer.tools[tool.call].approve if tool.call in offer.tools else None
        if offered and tool.approve is None:
            tools[name] = tool.model_copy(update={"approve": offered})
        elif offered and tool.approve and name_key(tool.approve.by) != name_key(offered.by):
            message = f"the server has {quoted(offered.by)} approve {quoted(tool.call)}"
            report.error(("tools", name, "approve"), "not_offered", message, "name that seat")
    return spec.model_copy(update={"tools": tools})


def _with_offered_tools(spec: GraphSpec, offer: Offer) -> GraphSpec:
    """A speaker may list an offered tool that its graph does not declare."""
    used = (tool for speaker in spec.speakers.values() for tool in speaker.tools)
    implied = {name: ToolSpec(call=name) for name in used if name in offer.tools}
    return spec.model_copy(update={"tools": implied | spec.tools})


def _check_trust(spec: GraphSpec, offer: Offer, report: Report) -> None:
    def require(what: str, name: str | None, offered: Collection[str], where: Where) -> None:
        if name and name not in offered:
            message = f"the server offers no {what} {quoted(name)} to graphs that are sent to it"
            advice = (
                f"choose from {listed(offered)}" if offered else "add it to the server's config"
            )
            report.error(where, "not_offered", message, advice)

    def require_providers(model: ModelSpec | None, where: Where) -> None:
        if model:
            require("provider", model.provider, offer.providers, (*where, "provider"))
        if model and model.fallback:
            provider = model.fallback.provider
            require("provider", provider, offer.providers, (*where, "fallback", "provider"))

    require_providers(spec.model, ("model",))
    own = [it.model for it in spec.speakers.values() if it.kind == "llm"]
    if (spec.model and not spec.model.provider) or not (
        spec.model or all(model and model.provider for model in own)
    ):
        require("provider", DEFAULT_PROVIDER, offer.providers, ("model",))

    def require_cheap(guard: str, where: Where, on_call: bool = False) -> None:
        if _is_costly(guard, on_call):
            message = "a guard that is sent to the server cannot be long, loop, or build text"
            advice = (
                f"use up to {_LONGEST_GUARD} characters, with `in`, contains or matches; a group's "
                "guard may loop over `replies` once, and in that loop only compare other values"
            )
            report.error((*where, "when"), "costly_guard", message, advice)

    for source, edges in (spec.transitions or {}).items():
        for index, edge in enumerate(edges):
            require_cheap(edge.when, ("transitions", source, index))
    for name, tool in spec.tools.items():
        require("tool", tool.call, offer.tools, ("tools", name, "call"))
        require_cheap(tool.approve.when if tool.approve else "", ("tools", name, "approve"), True)
        require("MCP server", name if tool.mcp else None, (), ("tools", name, "mcp"))
    _refuse_folders(spec, report)
    _refuse_addresses(spec, report)
    for name, speaker in spec.speakers.items():
        where = ("speakers", name)
        if speaker.kind == "remote":
            require("remote", speaker.call, offer.remotes, (*where, "call"))
        else:
            require("function", speaker.call, offer.functions, (*where, "call"))
        require_providers(speaker.model, (*where, "model"))


def _is_costly(guard: str, on_call: bool) -> bool:
    if len(guard) > _LONGEST_GUARD:
        return True
    try:
        syntax = compile_guard(guard, on_call).syntax if guard else GuardSyntax()
    except GuardError:
        return False  # `checks` reports it
    # One pass over `replies` costs no more than the group's turn did. A second can multiply that.
    allowed_loops = min(syntax.reply_loops, 1)
    costly_calls = (syntax.calls & _COSTLY_CALLS) | (syntax.repeated_calls - _CHEAP_TO_REPEAT)
    return syntax.loops > allowed_loops or bool(costly_calls)


def _refuse_addresses(spec: GraphSpec, report: Report) -> None:
    for name, speaker in spec.speakers.items():
        for key in (it for it in CONNECTION_KEYS if it in speaker.model_fields_set):
            message = f"a graph that is sent to a server cannot have {quoted(key)}"
            advice = "write {kind: remote, call: NAME}, for one of the config's `remotes`"
            report.error(("speakers", name, key), "not_offered", message, advice)
    for name, tool in spec.tools.items():
        if tool.http:
            message = "a graph that is sent to a server cannot name a URL"
            advice = "write {call: NAME}, for one of the config's `tools`"
            report.error(("tools", name, "http"), "not_offered", message, advice)


def _refuse_folders(spec: GraphSpec, report: Report) -> None:
    for name, collection in spec.knowledge.items():
        if collection.path:
            message = "a graph that is sent to a server cannot name a folder"
            advice = "remove `path`, and fill the collection with PutDocument"
            report.error(("knowledge", name, "path"), "not_offered", message, advice)
