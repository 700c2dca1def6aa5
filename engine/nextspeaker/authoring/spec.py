"""The keys of a graph file."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from nextspeaker.authoring.documents.fields import (
    Count,
    Duration,
    Json,
    Keyword,
    OneOrMany,
    keyword,
    shorthand_for,
)
from nextspeaker.base.section import Section
from nextspeaker.base.suggestions import suggest

DEFAULT_PROVIDER = "default"

Kind = Literal["llm", "script", "function", "human", "graph"]

_PLAIN_STEPS = ("toward", "select", "back", "round_robin", "random", "manual", "stop")


Price = Annotated[float, Field(ge=0, le=1e15)]


class Prices(Section):
    """For a million tokens, in any one currency."""

    input: Price
    output: Price
    cached: Price | None = None


class BackendSpec(Section):
    """A model, and how to call it."""

    name: str | None = None
    provider: str | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    max_output_tokens: Count | None = None
    reasoning_effort: str | None = None
    starts_in_reasoning: bool | None = None
    prices: Prices | None = None
    context_tokens: Count | None = None
    system_role: bool | None = None


class ModelSpec(BackendSpec):
    """A speaker's keys are laid over the graph's."""

    fallback: Annotated[BackendSpec, shorthand_for("name")] | None = None

    @property
    def backends(self) -> tuple[BackendSpec, ...]:
        """In the order in which they are tried. A fallback takes over what suits any model."""
        if self.fallback is None:
            return (self,)
        shared = ("name", "provider", "temperature", "top_p", "seed", "max_output_tokens")
        inherited = {
            key: getattr(self, key) for key in shared if getattr(self.fallback, key) is None
        }
        return self, self.fallback.model_copy(update=inherited)


MemoryKind = Literal[
    "full", "full_formatted", "full_raw", "message_buffer", "token_buffer", "summary"
]


class MemorySpec(Section):
    kind: Keyword[MemoryKind] | None = None
    format: Keyword[Literal["messages", "text", "json"]] | None = None
    max_messages: Count | None = None
    max_tokens: Count | None = None


MemoryKeys = Annotated[MemorySpec, shorthand_for("kind", {"enum": list(get_args(MemoryKind))})]


class Fallback(Section):
    fallback: str


def _step(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == ["fallback"]:
        if isinstance(value["fallback"], str):
            return value
    elif isinstance(value, str) and keyword(value) in _PLAIN_STEPS:
        return keyword(value)
    raise ValueError(suggest(str(value), [*_PLAIN_STEPS, "{fallback: name}"]))


Step = Annotated[
    Literal["toward", "select", "back", "round_robin", "random", "manual", "stop"] | Fallback,
    BeforeValidator(_step),
]


class RoutingSpec(Section):
    """What to do without a legal hint. A speaker's keys are laid over the graph's."""

    hints: bool | None = None
    on_illegal: OneOrMany[Step] | None = None
    on_missing: OneOrMany[Step] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**53)] | None = None


Model = Annotated[ModelSpec, shorthand_for("name")]


class SpeakerSpec(Section):
    kind: Keyword[Kind] = "llm"
    description: str = ""
    routing: RoutingSpec | None = None
    instructions: str = ""
    model: Model | None = None
    replies: OneOrMany[str] = ()
    call: str = ""
    graph: str = ""
    tools: OneOrMany[str] = ()
    sets: OneOrMany[str] = ()
    timeout: Duration | None = None
    on_timeout: str | None = None
    require_next: bool | None = None
    memory: MemoryKeys | None = None
    audience: OneOrMany[str] | None = None


class McpSpec(Section):
    """Secrets are named, never written: a graph is stored with its conversations."""

    command: OneOrMany[str] = ()
    pass_env: OneOrMany[str] = ()
    url: str = ""
    api_key_env: str = ""
    only: OneOrMany[str] = ()


class ToolSpec(Section):
    call: str = ""
    mcp: McpSpec | None = None
    description: str = ""
    timeout: Duration = 60


Tools = dict[str, Annotated[ToolSpec, shorthand_for("call")]]


class EdgeSpec(Section):
    to: str
    when: str = ""
    max: Count | None = None


class RuleSpec(Section):
    source: Annotated[str | None, Field(alias="from")] = None
    to: str
    through: str


class LimitsSpec(Section):
    max_turns: Count | None = None
    max_unattended_turns: Count | None = None
    max_total_tokens: Annotated[int, Field(gt=0, lt=2**53)] | None = None
    max_cost: Annotated[float, Field(gt=0)] | None = None
    max_duration: Duration | None = None


Edges = dict[str, OneOrMany[Annotated[EdgeSpec, shorthand_for("to")]]]


class GraphSpec(Section):
    name: str = ""
    description: str = ""
    start: str | None = None
    task: str = ""
    opening: str = ""
    model: Model | None = None
    memory: MemoryKeys | None = None
    variables: dict[str, Json] = {}
    speakers: dict[str, SpeakerSpec]
    teams: dict[str, OneOrMany[str]] | None = None
    transitions: Edges | None = None
    forbidden: dict[str, OneOrMany[str]] = {}
    tools: Tools = {}
    routing: RoutingSpec = RoutingSpec.model_construct()
    rules: OneOrMany[RuleSpec] = ()
    limits: LimitsSpec = LimitsSpec.model_construct()
