"""The keys of a graph file, as written. None means that a key was left out."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from nextspeaker.authoring.documents.fields import (
    Count,
    Duration,
    Json,
    Keyword,
    Lenient,
    OneOrMany,
    keyword,
    one_or_many,
    shorthand_for,
)
from nextspeaker.authoring.documents.tree import typed
from nextspeaker.base.section import Section
from nextspeaker.base.suggestions import suggest
from nextspeaker.plan.plan import Kind, RepairStepName, WhenBusy

_PLAIN_STEPS = get_args(RepairStepName)

Price = Annotated[float, Field(ge=0, le=1e15)]


class PricesSpec(Section):
    """For a million tokens, in any one currency."""

    input: Price
    output: Price
    cached: Price | None = None


def _tool_name(value: Any) -> Any:
    """Takes the name out of the mapping that OpenAI's own API has for one tool."""
    function = value.get("function") if isinstance(value, dict) else None
    return function.get("name", value) if isinstance(function, dict) else value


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
    prices: PricesSpec | None = None
    context_tokens: Count | None = None
    system_role: bool | None = None
    stop: OneOrMany[Annotated[str, Field(min_length=1)]] | None = None
    tool_choice: Annotated[str, BeforeValidator(_tool_name)] | None = None
    extra_body: dict[str, Json] | None = None
    images: bool | None = None


class ModelSpec(BackendSpec):
    """A speaker's keys are laid over the graph's."""

    fallback: Annotated[BackendSpec, shorthand_for("name")] | None = None


MemoryKind = Literal[
    "full", "full_formatted", "full_raw", "message_buffer", "token_buffer", "summary"
]


TopK = Annotated[int, Field(gt=0, le=100)]


class RecallSpec(Section):
    by: Annotated[str, Field(max_length=128)] = ""
    top_k: Annotated[int, Field(ge=0, le=100)] = 5  # 0 turns it off


def _recall_keys(value: Any) -> Any:
    if isinstance(switch := typed(value), bool):
        return {} if switch else {"top_k": 0}
    return {"by": value} if isinstance(value, str) else value


RecallKeys = Annotated[
    RecallSpec, Lenient(_recall_keys, lambda _: [{"type": ["boolean", "string"]}])
]


class MemorySpec(Section):
    kind: Keyword[MemoryKind] | None = None
    format: Keyword[Literal["messages", "text", "json"]] | None = None
    max_messages: Count | None = None
    max_tokens: Count | None = None
    recall: RecallKeys | None = None


MemoryKeys = Annotated[MemorySpec, shorthand_for("kind", {"enum": list(get_args(MemoryKind))})]


class FallbackSpec(Section):
    fallback: str


def _step(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == ["fallback"]:
        if isinstance(value["fallback"], str):
            return value
    elif isinstance(value, str) and keyword(value) in _PLAIN_STEPS:
        return keyword(value)
    raise ValueError(suggest(str(value), [*_PLAIN_STEPS, "{fallback: name}"]))


Step = Annotated[RepairStepName | FallbackSpec, BeforeValidator(_step)]


class RoutingSpec(Section):
    """What to do without a legal hint. A speaker's keys are laid over the graph's."""

    hints: bool | None = None
    on_illegal: OneOrMany[Step] | None = None
    on_missing: OneOrMany[Step] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**53)] | None = None


class PromptSpec(Section):
    """Each replaces a part of the text that the engine adds to prompts. Empty text removes it."""

    name: str | None = None
    quoting: str | None = None
    own_words: str | None = None
    citing: str | None = None
    hand_off: str | None = None
    finish: str | None = None
    approve: str | None = None
    choose: str | None = None
    cue: str | None = None
    output: str | None = None
    select: str | None = None
    summary: str | None = None
    examples: bool | None = None

    @property
    def replaced(self) -> dict[str, str]:
        return {part: text for part, text in self if isinstance(text, str)}


ModelKeys = Annotated[ModelSpec, shorthand_for("name")]


def _joined(parts: Any) -> Any:
    """Where files may be named, `instruction_files` has already put their text in their place."""
    if any(isinstance(part, dict) and "file" in part for part in one_or_many(parts)):
        raise ValueError("a graph that is sent to a server cannot name a file")
    is_texts = isinstance(parts, list) and all(isinstance(part, str) for part in parts)
    return "\n\n".join(part.strip() for part in parts) if is_texts else parts


_FILE = {
    "type": "object",
    "properties": {"file": {"type": "string"}},
    "required": ["file"],
    "additionalProperties": False,
}
Instructions = Annotated[
    str,
    Lenient(_joined, lambda text: [_FILE, {"type": "array", "items": {"anyOf": [text, _FILE]}}]),
]


class CollectionSpec(Section):
    """With no `path`, it is the tenant's collection of the same name."""

    path: str = ""


class KnowledgeSpec(Section):
    collections: OneOrMany[str]
    top_k: TopK = 5


KnowledgeKeys = Annotated[
    KnowledgeSpec,
    Lenient(
        lambda value: value if isinstance(value, dict) else {"collections": value},
        lambda _: [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
    ),
]


RetryCount = Annotated[int, Field(ge=0, le=100)]
_RETRIES, _RETRY_DELAY = 3, 0.5


class RemoteSpec(Section):
    """An entry of the config's `remotes`. A speaker has the same keys for a remote of its own."""

    url: str = ""
    grpc: str = ""
    a2a: str = ""
    tls: bool = False
    api_key_env: str = ""
    timeout: Duration | None = None
    retries: RetryCount = _RETRIES
    retry_delay: Duration = _RETRY_DELAY


def _join(value: Any) -> Any:
    if keyword(value := typed(value)) in ("all", "any"):
        return keyword(value)
    if type(value) is int and 0 < value < 2**31:
        return value
    raise ValueError("write all, any, or how many members must reply, from 1 up")


Join = Annotated[Literal["all", "any"] | Count, BeforeValidator(_join)]


class SpeakerSpec(Section):
    kind: Keyword[Kind] = "llm"
    description: str = ""
    routing: RoutingSpec | None = None
    instructions: Instructions = ""
    prompt: PromptSpec | None = None
    output: dict[str, Json] | None = None
    output_schema: dict[str, Json] | None = None
    output_retries: RetryCount | None = None
    model: ModelKeys | None = None
    replies: OneOrMany[str] = ()
    call: str = ""
    graph: str = ""
    tools: OneOrMany[str] = ()
    parallel_tools: bool = False
    speakers: OneOrMany[str] = ()
    join: Join = "all"
    sets: OneOrMany[str] = ()
    when_busy: Keyword[WhenBusy] = "note"
    timeout: Duration | None = None
    on_timeout: str | None = None
    require_next: bool | None = None
    memory: MemoryKeys | None = None
    knowledge: KnowledgeKeys | None = None
    audience: OneOrMany[str] | None = None
    url: str = ""
    grpc: str = ""
    a2a: str = ""
    tls: bool = False
    api_key_env: str = ""
    retries: RetryCount = _RETRIES
    retry_delay: Duration = _RETRY_DELAY


class McpSpec(Section):
    """Secrets are named, never written: a graph is stored with its conversations."""

    command: OneOrMany[str] = ()
    pass_env: OneOrMany[str] = ()
    url: str = ""
    api_key_env: str = ""
    only: OneOrMany[str] = ()


Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


class HttpSpec(Section):
    method: Method = "GET"
    url: str
    api_key_env: str = ""
    retries: RetryCount = _RETRIES
    retry_delay: Duration = _RETRY_DELAY


class ApproveSpec(Section):
    by: str
    when: str = ""


class ToolSpec(Section):
    call: str = ""
    mcp: McpSpec | None = None
    description: str = ""
    timeout: Duration = 60
    approve: Annotated[ApproveSpec, shorthand_for("by")] | None = None
    http: Annotated[HttpSpec, shorthand_for("url")] | None = None
    parameters: dict[str, Json] | None = None
    parameters_schema: dict[str, Json] | None = None


ToolSpecs = dict[str, Annotated[ToolSpec, shorthand_for("call")]]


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


Transitions = dict[str, OneOrMany[Annotated[EdgeSpec, shorthand_for("to")]]]


class GraphSpec(Section):
    name: str = ""
    description: str = ""
    start: str | None = None
    task: str = ""
    opening: str = ""
    model: ModelKeys | None = None
    memory: MemoryKeys | None = None
    prompt: PromptSpec | None = None
    variables: dict[str, Json] = {}
    speakers: dict[str, SpeakerSpec]
    teams: dict[str, OneOrMany[str]] | None = None
    transitions: Transitions | None = None
    forbidden: dict[str, OneOrMany[str]] = {}
    tools: ToolSpecs = {}
    knowledge: dict[str, Annotated[CollectionSpec, shorthand_for("path")]] = {}
    routing: RoutingSpec = RoutingSpec.model_construct()
    rules: OneOrMany[RuleSpec] = ()
    limits: LimitsSpec = LimitsSpec.model_construct()
