"""A plan: a graph with every default filled in, every name resolved and every edge spelt out.

A conversation runs on the plan that it started with. That plan is stored, and is only ever decoded
again, so no later change to a default or to a check can reach the conversation.

These classes are therefore a stored format. A default here only ever means "not used", and a new
field needs one. The defaults that authors get are in `authoring.resolve`.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from nextspeaker.plan.edges import Edges
from nextspeaker.plan.names import Roster
from nextspeaker.plan.output import Output

if TYPE_CHECKING:
    from nextspeaker.plan.machine import HandoffMachine

DEFAULT_PROVIDER = "default"
TOOL_MODES = ("auto", "none", "required")  # any other `tool_choice` is a tool's name

Kind = Literal["llm", "script", "function", "human", "graph", "remote", "parallel"]
CODE_KINDS: tuple[Kind, ...] = ("function", "remote")  # these are given a Turn, and give a Reply
WhenBusy = Literal["note", "queue", "interrupt", "reject"]
RepairStepName = Literal["toward", "select", "back", "round_robin", "random", "manual", "stop"]


class _Part(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An unknown field is a feature of a later version, which must not be run as if it were off."""


class Prices(_Part, frozen=True, kw_only=True):
    """For a million tokens."""

    input: float
    output: float
    cached: float


class Model(_Part, frozen=True, kw_only=True):
    """A model, and how to call it. With no `name`, it is the one that its provider names."""

    provider: str
    name: str = ""
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str | None = None
    starts_in_reasoning: bool = False
    prices: Prices | None = None
    context_tokens: int | None = None
    system_role: bool
    stop: tuple[str, ...] = ()
    tool_choice: str = ""
    extra_body: str = ""  # JSON
    text_only: bool = False  # it cannot be shown images


class Recall(_Part, frozen=True, kw_only=True):
    """Reminding a speaker of older messages, and with the label `by`, of other conversations'."""

    by: str = ""
    top_k: int


class Knowledge(_Part, frozen=True, kw_only=True):
    """The collections that are searched before a speaker's turn."""

    collections: tuple[str, ...]
    top_k: int


class Memory(_Part, frozen=True, kw_only=True):
    """How much of the history a speaker is shown, and in what form."""

    kind: str
    format: str
    max_messages: int
    max_tokens: int
    recall: Recall | None = None

    @property
    def message_limit(self) -> int | None:
        return self.max_messages if self.kind == "message_buffer" else None

    @property
    def token_limit(self) -> int | None:
        return self.max_tokens if self.kind in ("token_buffer", "summary") else None


FULL_MEMORY = Memory(kind="full", format="messages", max_messages=0, max_tokens=0)


class Fallback(_Part, frozen=True, kw_only=True):
    """The repair step that picks one named speaker."""

    speaker: str


class Routing(_Part, frozen=True, kw_only=True):
    """Whether a speaker's text is read for a hint, and the steps to try without a legal one."""

    hints: bool
    on_illegal: tuple[RepairStepName | Fallback, ...]
    on_missing: tuple[RepairStepName | Fallback, ...]
    seed: int | None = None


class McpConnection(_Part, frozen=True, kw_only=True):
    command: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    url: str = ""
    api_key_env: str = ""
    only: tuple[str, ...] = ()


class Retries(_Part, frozen=True, kw_only=True):
    """How often a call is made again in an outage. The `delay` doubles each time."""

    count: int
    delay: float


class Remote(_Part, frozen=True, kw_only=True):
    """Where a speaker in another process is: at a `url`, a `grpc` address or an `a2a` URL."""

    url: str = ""
    grpc: str = ""
    a2a: str = ""
    tls: bool = False
    api_key_env: str = ""
    timeout: float
    retries: Retries


class HttpEndpoint(_Part, frozen=True, kw_only=True):
    method: str
    url: str  # with {placeholders}
    api_key_env: str = ""
    retries: Retries


class Approve(_Part, frozen=True, kw_only=True):
    """The seat `by` must approve each call for which `when` holds, or with no `when`, all."""

    by: str
    when: str = ""


class ToolSource(_Part, frozen=True, kw_only=True):
    """An entry of `tools`: a function, an HTTP endpoint, or an MCP server with many tools."""

    call: str = ""
    mcp: McpConnection | None = None
    description: str = ""
    timeout: float
    approve: Approve | None = None
    http: HttpEndpoint | None = None
    parameters: Output | None = None  # of an HTTP endpoint, which has no signature to read


class Speaker(_Part, frozen=True, kw_only=True):
    kind: Kind
    description: str = ""
    routing: Routing
    memory: Memory
    audience: tuple[str, ...] = ()  # empty: everyone hears it
    sets: tuple[str, ...] = ()
    # Set if a rule goes `through` this speaker: the targets that only its own hint can choose.
    gate: tuple[str, ...] | None = None

    instructions: str = ""
    models: tuple[Model, ...] = ()  # in the order in which they are tried
    tools: tuple[str, ...] = ()
    replies: tuple[str, ...] = ()
    call: str = ""
    child_version: str = ""
    output: Output | None = None
    knowledge: Knowledge | None = None
    remote: Remote | None = None  # a remote speaker without one has the config's, named by `call`
    parallel_tools: bool = False
    wording: dict[str, str] = {}  # the parts that it replaces, over the plan's
    examples: bool | None = None  # whether it is shown examples of hints, if the graph says

    members: tuple[str, ...] = ()  # of a parallel speaker, which is also called a group
    join: int = 0  # how many of them must reply

    when_busy: WhenBusy = "note"
    timeout: float | None = None
    on_timeout: str = ""
    require_next: bool = False
    # If it times out with no legal `on_timeout`, the conversation ends and no step is tried.
    ends_on_silence: bool = False

    @property
    def searches(self) -> bool:
        """Whether its turn starts with a search. Other kinds inherit `memory`, and ignore it."""
        return bool(self.knowledge or self.memory.recall) and self.kind in ("llm", *CODE_KINDS)


class Rule(_Part, frozen=True, kw_only=True):
    """Every path from `source`, or from anywhere, to `target` takes a turn by `gate`."""

    source: str = ""
    target: str
    gate: str


class Limits(_Part, frozen=True, kw_only=True):
    max_turns: int | None = None
    max_unattended_turns: int | None = None
    max_total_tokens: int | None = None
    max_cost: float | None = None
    max_duration: float | None = None


class Plan(_Part, frozen=True, kw_only=True, dict=True):
    name: str
    description: str = ""
    start: str
    task: str = ""
    opening: str = ""
    variables: dict[str, Any] = {}
    speakers: dict[str, Speaker]
    teams: dict[str, tuple[str, ...]] = {}
    edges: Edges
    rules: tuple[Rule, ...] = ()
    tools: dict[str, ToolSource] = {}
    folders: dict[str, str] = {}  # by collection: its path, from the graph's own folder
    limits: Limits
    memory: Memory  # for a reader who is not a speaker, such as the `select` step's model
    selection_models: tuple[Model, ...] = ()
    wording: dict[str, str] = {}  # the parts of the engine's own text that it replaces

    # These two are not encoded: a plan is stored under its version, and each child under its own.
    version: str = ""
    children: dict[str, "Plan"] = {}  # by graph speaker

    def __repr__(self) -> str:
        return f"<Plan {self.name!r}, version {self.version[:8]}>"

    @cached_property
    def roster(self) -> Roster:
        members = {name: it.members for name, it in self.speakers.items() if it.members}
        return Roster(self.speakers, self.teams, members)

    @cached_property
    def machine(self) -> "HandoffMachine":
        from nextspeaker.plan.machine import HandoffMachine  # checking a graph does not need one

        return HandoffMachine(self.edges)

    @cached_property
    def last_hand_offs(self) -> dict[str, Any]:
        """A cache for `memory.hand_off`, by speaker. It is here so that it goes with the plan."""
        return {}

    @cached_property
    def seats(self) -> tuple[str, ...]:
        """The speakers through which people speak."""
        return tuple(name for name, speaker in self.speakers.items() if speaker.kind == "human")

    @cached_property
    def members(self) -> frozenset[str]:
        """The speakers that speak only within a group, and never have the floor."""
        return frozenset(name for it in self.speakers.values() for name in it.members)

    @cached_property
    def has_interrupting_seat(self) -> bool:
        return any(
            it.when_busy == "interrupt" for one in self.family for it in one.speakers.values()
        )

    @cached_property
    def model_speakers(self) -> tuple[str, ...]:
        """Its models, and the graph speakers that hold one."""
        return tuple(
            name
            for name, it in self.speakers.items()
            if it.kind == "llm" or (name in self.children and self.children[name].model_speakers)
        )

    @cached_property
    def family_seats(self) -> tuple[str, ...]:
        """Its seats, and then its children's. But a seat that starts it comes first."""
        below = (seat for child in self.children.values() for seat in child.family_seats)
        return tuple(dict.fromkeys(filter(None, (self.starting_seat, *self.seats, *below))))

    @cached_property
    def starting_seat(self) -> str:
        if child := self.children.get(self.start):
            return child.starting_seat
        return self.start if self.start in self.seats else ""

    @cached_property
    def audiences(self) -> dict[str, tuple[str, ...]]:
        """For the speakers that not everyone hears."""
        return {name: it.audience for name, it in self.speakers.items() if it.audience}

    @cached_property
    def gates(self) -> dict[str, frozenset[str]]:
        return {
            name: frozenset(it.gate) for name, it in self.speakers.items() if it.gate is not None
        }

    @cached_property
    def family(self) -> tuple["Plan", ...]:
        """Every plan that this one includes, each after its own children, and then itself."""
        below = {one.version: one for child in self.children.values() for one in child.family}
        return (*below.values(), self)

    @cached_property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children.values()), default=0)

    @cached_property
    def collections(self) -> list[str]:
        """The names of its folders, and of all else that its speakers search."""
        searched = (it.knowledge.collections for it in self.speakers.values() if it.knowledge)
        return sorted(set(self.folders).union(*searched))

    @cached_property
    def names_code(self) -> bool:
        """Whether it or a child names code or files of its own, which no config offers."""
        callers: list[Speaker | ToolSource] = [*self.speakers.values(), *self.tools.values()]
        return (
            bool(self.folders)
            or any(":" in caller.call for caller in callers)
            or any(tool.mcp and tool.mcp.command for tool in self.tools.values())
            or any(child.names_code for child in self.children.values())
        )

    def memory_of(self, viewer: str) -> Memory:
        return speaker.memory if (speaker := self.speakers.get(viewer)) else self.memory

    def may_queue(self, seat: str) -> bool:
        """A post that was written before the question cannot sign, choose or fill in a form."""
        keys = self.speakers[seat]
        return not (seat in self.gates or seat in self.members or keys.require_next or keys.output)
