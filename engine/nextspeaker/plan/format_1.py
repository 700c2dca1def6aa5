"""The plan of a graph that store format 1 holds as its keys, with their defaults left out.

FROZEN. This is what those keys meant in the release that wrote them, so it repeats that release's
defaults and logic on purpose, and uses none of today's. It checks nothing, since the release did.
Change it only to follow a renamed field of the plan.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from nextspeaker.plan.edges import Edge, Edges
from nextspeaker.plan.plan import (
    Fallback,
    Kind,
    Limits,
    McpConnection,
    Memory,
    Model,
    Plan,
    Prices,
    Routing,
    Rule,
    Speaker,
    ToolSource,
)

_END, _EVERYONE = "END", "*"


class _Keys(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class _Speaker(_Keys, kw_only=True):
    kind: Kind = "llm"
    description: str = ""
    routing: dict[str, Any] = {}
    instructions: str = ""
    model: dict[str, Any] = {}
    replies: tuple[str, ...] = ()
    call: str = ""
    graph: str = ""
    tools: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    timeout: float | None = None
    on_timeout: str | None = None
    require_next: bool | None = None
    memory: dict[str, Any] = {}
    audience: tuple[str, ...] | None = None


class _Tool(_Keys, kw_only=True):
    call: str = ""
    mcp: McpConnection | None = None
    description: str = ""
    timeout: float = 60.0


class _Edge(_Keys, kw_only=True):
    to: str
    when: str = ""
    max: int | None = None


class _Graph(_Keys, kw_only=True):
    name: str = ""
    description: str = ""
    start: str | None = None
    task: str = ""
    opening: str = ""
    model: dict[str, Any] | None = None
    memory: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    speakers: dict[str, _Speaker]
    teams: dict[str, tuple[str, ...]] | None = None
    transitions: dict[str, tuple[_Edge, ...]] | None = None
    forbidden: dict[str, tuple[str, ...]] = {}
    tools: dict[str, _Tool] = {}
    routing: dict[str, Any] = {}
    rules: tuple[dict[str, str], ...] = ()
    limits: Limits = Limits()
    children: dict[str, str] = field(name="$children", default_factory=dict)


def upgrade(definition: bytes) -> Plan:
    """Raises msgspec.ValidationError, TypeError or LookupError on keys that format 1 never had."""
    graph = msgspec.json.decode(definition, type=_Graph)
    names = _Names(graph)
    edges = _edges(graph, names)
    rules = tuple(
        Rule(
            source=names.one(rule["from"]) if "from" in rule else "",
            target=names.one(rule["to"]),
            gate=names.one(rule["through"]),
        )
        for rule in graph.rules
    )
    gates = _gates(graph, names, edges, rules)
    speakers = {name: _speaker(name, graph, names, gates.get(name)) for name in graph.speakers}
    first_models = next((it.models for it in speakers.values() if it.models), ())
    unlimited = graph.limits.max_turns is None and graph.limits.max_unattended_turns is None
    return Plan(
        name=graph.name,
        description=graph.description,
        start=names.everyone[0] if graph.start is None else names.one(graph.start),
        task=graph.task,
        opening=graph.opening,
        variables=graph.variables,
        speakers=speakers,
        teams=names.teams,
        edges=edges,
        rules=rules,
        tools={name: ToolSource(**asdict(tool)) for name, tool in graph.tools.items()},
        limits=replace(graph.limits, max_unattended_turns=50) if unlimited else graph.limits,
        memory=_memory("token_buffer", graph.memory),
        selection_models=first_models if graph.model is None else _models(graph.model),
    )


def _key(name: str) -> str:
    """Two spellings with one key are the same name."""
    if not (name := name.strip()).isascii():
        name = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    return re.sub(r"\s+|\\_|[-_\u2010]", " ", name.lower())


class _Names:
    def __init__(self, graph: _Graph) -> None:
        self.everyone = tuple(graph.speakers)
        self._by_key = {"end": _END, "terminate": _END} | {_key(it): it for it in self.everyone}
        self.teams = {
            team: self.everyone if _EVERYONE in members else tuple(map(self.one, members))
            for team, members in (graph.teams or {}).items()
        }
        self._teams_by_key = {_key(team): members for team, members in self.teams.items()}

    def one(self, spelling: str) -> str:
        return self._by_key[_key(spelling)]

    def all(self, spelling: str) -> tuple[str, ...]:
        return self.everyone if spelling == _EVERYONE else (self.one(spelling),)

    def audience(self, spellings: Iterable[str]) -> tuple[str, ...]:
        """A speaker wins over a team of the same name."""
        found: dict[str, None] = {}
        for spelling in spellings:
            is_speaker = spelling == _EVERYONE or self._by_key.get(_key(spelling), _END) != _END
            members = self.all(spelling) if is_speaker else self._teams_by_key[_key(spelling)]
            found |= dict.fromkeys(members)
        return tuple(found)


def _edges(graph: _Graph, names: _Names) -> Edges:
    # For each pair: how many of its two ends the most exact entries spell out, and their edges.
    found: dict[str, dict[str, tuple[int, tuple[Edge, ...]]]] = {it: {} for it in names.everyone}

    def allow(sources: Iterable[str], targets: Collection[str], edge: Edge, exactness: int) -> None:
        for source in sources:
            row = found[source]
            for target in targets:
                best, edges = row.get(target, (0, ()))
                if exactness >= best and (source != target or exactness == 2):
                    row[target] = exactness, ((*edges, edge) if exactness == best else (edge,))

    if graph.transitions is None and graph.teams is None:
        allow(names.everyone, names.everyone, Edge(), 0)
    for members in map(dict.fromkeys, names.teams.values()):
        allow(members, members, Edge(), 0)
    for source, entries in (graph.transitions or {}).items():
        for entry in entries:
            edge = Edge(when=entry.when, max=entry.max)
            exactness = (source != _EVERYONE) + (entry.to != _EVERYONE)
            allow(names.all(source), names.all(entry.to), edge, exactness)

    anyone_may_end = not any(_END in row for row in found.values())
    enders = [source for source, row in found.items() if anyone_may_end or not row]
    allow(enders, [_END], Edge(implied=True), 0)
    for written, spellings in graph.forbidden.items():
        forbidden = {target for spelling in set(spellings) for target in names.all(spelling)}
        for source in names.all(written):
            for target in forbidden & found[source].keys():
                del found[source][target]
    order = {name: index for index, name in enumerate([*names.everyone, _END])}
    return {
        source: {target: row[target][1] for target in sorted(row, key=order.__getitem__)}
        for source, row in found.items()
    }


def _gates(
    graph: _Graph, names: _Names, edges: Edges, rules: Iterable[Rule]
) -> dict[str, tuple[str, ...]]:
    """For each gate: those of its targets from which a rule's target is reached without it."""
    sources: dict[str, set[str]] = defaultdict(set)
    for source, targets in edges.items() if graph.rules else ():
        for target in targets:
            sources[target].add(source)
    unsafe: dict[str, set[str]] = defaultdict(set)
    for gate, goal in dict.fromkeys((rule.gate, rule.target) for rule in rules):
        written = graph.speakers[gate].on_timeout
        on_timeout = None if written is None else names.one(written)
        reached, frontier = {goal}, [goal]
        while frontier:
            target = frontier.pop()
            # The only way past the gate without its turn is its timeout.
            new = sources[target] - reached - (set() if target == on_timeout else {gate})
            reached |= new
            frontier += new
        unsafe[gate] |= reached
    return {gate: tuple(it for it in edges[gate] if it in unsafe[gate]) for gate in unsafe}


def _speaker(name: str, graph: _Graph, names: _Names, gate: tuple[str, ...] | None) -> Speaker:
    own, declared = graph.speakers[name], {it.casefold(): it for it in graph.variables}
    is_code = own.kind == "function"
    return Speaker(
        kind=own.kind,
        description=own.description,
        routing=_routing(graph.routing | own.routing, names, is_human=own.kind == "human"),
        memory=(
            _memory("full", own.memory)
            if is_code
            else _memory("token_buffer", graph.memory, own.memory)
        ),
        audience=() if own.audience is None else names.audience(own.audience) or (name,),
        sets=tuple(declared[it.casefold()] for it in own.sets),
        gate=gate,
        instructions=own.instructions,
        models=_models((graph.model or {}) | own.model) if own.kind == "llm" else (),
        tools=own.tools,
        replies=own.replies,
        call=own.call,
        child_version=graph.children.get(name, ""),
        timeout=own.timeout,
        on_timeout="" if own.on_timeout is None else names.one(own.on_timeout),
        require_next=(
            own.kind == "human" and gate is not None
            if own.require_next is None
            else own.require_next
        ),
        ends_on_silence=bool(own.require_next),
    )


def _routing(keys: dict[str, Any], names: _Names, *, is_human: bool) -> Routing:
    def steps(key: str, *default: str) -> tuple[Any, ...]:
        return tuple(
            step if isinstance(step, str) else Fallback(speaker=names.one(step["fallback"]))
            for step in keys.get(key, default)
        )

    return Routing(
        hints=keys.get("hints", True),
        on_illegal=steps("on_illegal", "toward", "select", "round_robin"),
        on_missing=steps("on_missing", *["back"] * is_human, "select", "round_robin"),
        seed=keys.get("seed"),
    )


def _memory(kind: str, *layers: dict[str, Any]) -> Memory:
    memory = Memory(kind=kind, format="messages", max_messages=10, max_tokens=2048)
    for keys in layers:
        memory = replace(memory, **keys)
        if "kind" not in keys and "max_messages" in keys:
            memory = replace(memory, kind="message_buffer")
        if "kind" not in keys and "max_tokens" in keys and memory.kind != "summary":
            memory = replace(memory, kind="token_buffer")
        if format := {"full_formatted": "text", "full_raw": "json"}.get(memory.kind):
            memory = replace(memory, kind="full", format=keys.get("format", format))
    return memory


def _models(keys: dict[str, Any]) -> tuple[Model, ...]:
    first = {key: value for key, value in keys.items() if key != "fallback"}
    if "fallback" not in keys:
        return (_model(first),)
    shared = ("name", "provider", "temperature", "top_p", "seed", "max_output_tokens")
    inherited = {key: first[key] for key in shared if key in first}
    return _model(first), _model(inherited | keys["fallback"])


def _model(keys: dict[str, Any]) -> Model:
    filled = {"system_role": True, **keys, "provider": keys.get("provider") or "default"}
    if prices := keys.get("prices"):
        filled["prices"] = Prices(**{"cached": prices["input"], **prices})
    return Model(**filled)
