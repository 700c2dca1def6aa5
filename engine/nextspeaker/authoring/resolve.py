"""Filling in a graph's defaults and resolving its names.

Every default that authors get is here, in `authoring.memory` or in `authoring.spec`.

This also runs on a graph that has errors, so that one run finds its warnings too. A name that is
unknown has been reported already, and is passed over.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.groups import Groups
from nextspeaker.authoring.memory import DEFAULT_MEMORY, with_memory_keys
from nextspeaker.authoring.outputs import read_parameters
from nextspeaker.authoring.rules import Proof
from nextspeaker.authoring.spec import (
    BackendSpec,
    FallbackSpec,
    GraphSpec,
    HttpSpec,
    Join,
    KnowledgeSpec,
    LimitsSpec,
    ModelSpec,
    PricesSpec,
    PromptSpec,
    RemoteSpec,
    RoutingSpec,
    SpeakerSpec,
    ToolSpec,
)
from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.section import layered
from nextspeaker.plan.edges import Edges
from nextspeaker.plan.guards import reads_data
from nextspeaker.plan.names import Roster
from nextspeaker.plan.output import Output
from nextspeaker.plan.plan import (
    DEFAULT_PROVIDER,
    Approve,
    Fallback,
    HttpEndpoint,
    Knowledge,
    Limits,
    McpConnection,
    Model,
    Plan,
    Prices,
    Remote,
    RepairStepName,
    Retries,
    Routing,
    Speaker,
    ToolSource,
)

_DEFAULT_ROUTING = RoutingSpec.model_construct(
    hints=True,
    on_illegal=("toward", "select", "round_robin"),
    on_missing=("select", "round_robin"),
)
_DEFAULT_ROUTING_OF_SEATS = _DEFAULT_ROUTING.model_copy(
    update={"on_missing": ("back", "select", "round_robin")}
)
_DEFAULT_MEMORY_OF_CODE = {
    "function": replace(DEFAULT_MEMORY, kind="full"),
    # Its window is sent with every turn, so a whole history would make each turn cost more.
    "remote": replace(DEFAULT_MEMORY, kind="message_buffer", max_messages=50),
}
_DEFAULT_TIMEOUT_OF_REMOTES = 60.0
_DEFAULT_UNATTENDED_TURNS = 50
_NO_MODEL_KEYS = ModelSpec.model_construct()
_NO_PROMPT_KEYS = PromptSpec.model_construct()
# What a fallback model takes over from the first, since it suits any model.
_INHERITED_KEYS = (
    *("name", "provider", "temperature", "top_p", "seed", "max_output_tokens"),
    *("stop", "tool_choice"),
)


def resolve(
    spec: GraphSpec,
    roster: Roster,
    groups: Groups,
    edges: Edges,
    proof: Proof,
    outputs: Mapping[str, Output],
    children: Mapping[str, Plan],
) -> Plan:
    """The plan, but for its version."""
    resolver = _Resolver(spec, roster, groups)
    speakers = {}
    for name in spec.speakers:
        gate = proof.gates.get(name)
        by_data = bool(gate) and all(reads_data(edges[name][it]) for it in gate or ())
        speakers[name] = replace(
            resolver.speaker(name, is_gate=gate is not None and not by_data),
            output=outputs.get(name),
            gate=None if gate is None else tuple(it for it in edges[name] if it in gate),
            child_version=children[name].version if name in children else "",
        )
    first_models = next((it.models for it in speakers.values() if it.models), ())
    return Plan(
        name=spec.name,
        description=spec.description,
        start=start_of(spec, roster, groups),
        task=spec.task,
        opening=spec.opening,
        variables=spec.variables,
        speakers=speakers,
        teams=roster.teams,
        edges=edges,
        rules=proof.rules,
        tools={name: resolve_tool(tool, roster) for name, tool in spec.tools.items()},
        folders={name: it.path for name, it in spec.knowledge.items() if it.path},
        limits=_limits(spec.limits),
        memory=resolver.memory,
        selection_models=_models(spec.model) if spec.model else first_models,
        wording=spec.prompt.replaced if spec.prompt else {},
        children=dict(children),
    )


def start_of(spec: GraphSpec, roster: Roster, groups: Groups) -> str:
    choices = filter(None, (roster.find(spec.start or ""), *spec.speakers))
    return next(name for name in choices if name not in groups.of_member)


def resolve_tool(spec: ToolSpec, roster: Roster | None = None) -> ToolSource:
    """A config's tool has no `roster`: each graph that uses it must have its approving seat."""
    approve = spec.approve and Approve(
        by=(roster and roster.find(spec.approve.by)) or spec.approve.by, when=spec.approve.when
    )
    return ToolSource(
        call=spec.call,
        mcp=McpConnection(**dict(spec.mcp)) if spec.mcp else None,
        description=spec.description,
        timeout=float(spec.timeout),
        approve=approve or None,
        http=_endpoint(spec.http) if spec.http else None,
        parameters=read_parameters(spec, (), Report("reported already")) if spec.http else None,
    )


def resolve_remote(keys: RemoteSpec | SpeakerSpec) -> Remote:
    return Remote(
        url=keys.url,
        grpc=keys.grpc,
        a2a=keys.a2a,
        tls=keys.tls,
        api_key_env=keys.api_key_env,
        timeout=keys.timeout or _DEFAULT_TIMEOUT_OF_REMOTES,
        retries=Retries(count=keys.retries, delay=keys.retry_delay),
    )


def _endpoint(keys: HttpSpec) -> HttpEndpoint:
    return HttpEndpoint(
        method=keys.method,
        url=keys.url,
        api_key_env=keys.api_key_env,
        retries=Retries(count=keys.retries, delay=keys.retry_delay),
    )


class _Resolver:
    def __init__(self, spec: GraphSpec, roster: Roster, groups: Groups) -> None:
        self._groups = groups
        self._spec = spec
        self._roster = roster
        self._variables = {name.casefold(): name for name in spec.variables}
        self.memory = with_memory_keys(DEFAULT_MEMORY, spec.memory)

    def speaker(self, name: str, *, is_gate: bool) -> Speaker:
        own = self._spec.speakers[name]
        memory = _DEFAULT_MEMORY_OF_CODE.get(own.kind, self.memory)
        models = layered(_NO_MODEL_KEYS, self._spec.model, own.model) if own.kind == "llm" else None
        audience = () if own.audience is None else self._roster.audience(own.audience) or (name,)
        is_gated_seat = is_gate and own.kind == "human"
        members = self._groups.members.get(name, ())
        return Speaker(
            kind=own.kind,
            description=own.description,
            routing=self._routing(name, own),
            memory=with_memory_keys(memory, own.memory),
            audience=audience,
            sets=tuple(self._variables.get(it.casefold(), it) for it in own.sets),
            instructions=own.instructions,
            wording=own.prompt.replaced if own.prompt else {},
            examples=layered(_NO_PROMPT_KEYS, self._spec.prompt, own.prompt).examples,
            models=_models(models) if models else (),
            tools=own.tools,
            knowledge=_knowledge(own.knowledge),
            replies=own.replies,
            call=own.call,
            remote=resolve_remote(own) if own.kind == "remote" and not own.call else None,
            parallel_tools=own.parallel_tools,
            members=members,
            join=_replies_needed(own.join, members),
            when_busy=own.when_busy,
            timeout=own.timeout,
            on_timeout=self._roster.find_target(own.on_timeout or "") or "",
            require_next=is_gated_seat if own.require_next is None else own.require_next,
            ends_on_silence=bool(own.require_next),
        )

    def _routing(self, name: str, speaker: SpeakerSpec) -> Routing:
        defaults = _DEFAULT_ROUTING_OF_SEATS if speaker.kind == "human" else _DEFAULT_ROUTING
        keys = layered(defaults, self._spec.routing, speaker.routing)
        may_name_next = speaker.kind != "parallel" and name not in self._groups.of_member
        return Routing(
            hints=bool(keys.hints) and may_name_next and not speaker.a2a,
            on_illegal=tuple(map(self._step, keys.on_illegal or ())),
            on_missing=tuple(map(self._step, keys.on_missing or ())),
            seed=keys.seed,
        )

    def _step(self, step: RepairStepName | FallbackSpec) -> RepairStepName | Fallback:
        if isinstance(step, FallbackSpec):
            return Fallback(speaker=self._roster.find(step.fallback) or step.fallback)
        return step


def _replies_needed(join: Join, members: tuple[str, ...]) -> int:
    if join == "all":
        return len(members)
    return 1 if join == "any" else join


def _knowledge(keys: KnowledgeSpec | None) -> Knowledge | None:
    if not (keys and keys.collections):
        return None
    return Knowledge(collections=tuple(dict.fromkeys(keys.collections)), top_k=keys.top_k)


def _models(keys: ModelSpec) -> tuple[Model, ...]:
    if keys.fallback is None:
        return (_model(keys),)
    inherited = BackendSpec.model_construct(**{key: getattr(keys, key) for key in _INHERITED_KEYS})
    return _model(keys), _model(layered(inherited, keys.fallback))


def _model(keys: BackendSpec) -> Model:
    return Model(
        provider=keys.provider or DEFAULT_PROVIDER,
        name=keys.name or "",
        temperature=keys.temperature,
        top_p=keys.top_p,
        seed=keys.seed,
        max_output_tokens=keys.max_output_tokens,
        reasoning_effort=keys.reasoning_effort,
        starts_in_reasoning=bool(keys.starts_in_reasoning),
        prices=_prices(keys.prices) if keys.prices else None,
        context_tokens=keys.context_tokens,
        system_role=keys.system_role is not False,
        text_only=keys.images is False,
        stop=keys.stop or (),
        tool_choice=keys.tool_choice or "",
        extra_body=value_as_text(keys.extra_body) if keys.extra_body else "",
    )


def _prices(keys: PricesSpec) -> Prices:
    cached = keys.input if keys.cached is None else keys.cached
    return Prices(input=keys.input, output=keys.output, cached=cached)


def _limits(keys: LimitsSpec) -> Limits:
    limits = Limits(**dict(keys))
    if limits.max_turns is None and limits.max_unattended_turns is None:
        return replace(limits, max_unattended_turns=_DEFAULT_UNATTENDED_TURNS)
    return limits
