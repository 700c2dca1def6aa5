"""A conversation's state, and the one function that changes it."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple, assert_never

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.conversation.events import (
    NO_USAGE,
    ChildContinued,
    ChildEnded,
    ChildStarted,
    Delta,
    Ended,
    EndReason,
    Event,
    GuardFailed,
    Handoff,
    HandoffRejected,
    Message,
    Passed,
    Paused,
    PauseReason,
    Resumed,
    Role,
    SelectionFailed,
    Started,
    Stored,
    Summarized,
    ToolCalled,
    ToolReturned,
    Usage,
    Waiting,
)

DEFAULT_TENANT = "default"


class Status(StrEnum):
    RUNNING = auto()
    WAITING = auto()
    PAUSED = auto()
    ENDED = auto()


class Address(NamedTuple):
    tenant: str
    id: str


class OpenTurn(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A turn that has been spoken, but whose handoff is still to be decided."""

    text: str = ""  # for guards
    rejection: HandoffRejected | None = None
    selection_failed: bool = False


class State(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fold of a log. It holds no history, so storing it with every turn has a flat cost."""

    tenant: str
    id: str
    create_time: datetime
    update_time: datetime
    last_seq: int = 0

    graph: str = ""
    graph_version: str = ""
    seed: int = 0
    variables: dict[str, Any] = {}
    opener: str = ""  # the speaker whose first turn was fixed text
    parent_id: str = ""
    expire_time: datetime | None = None

    speaker: str = ""
    asked_by: str = ""  # the last other speaker to hand off to this one
    open_turn: OpenTurn | None = None
    turns: int = 0
    unattended_turns: int = 0
    visits: dict[str, int] = {}
    taken: dict[str, dict[str, int]] = {}  # handoffs, by source and then by target
    usage: Usage = NO_USAGE

    heard_private: frozenset[str] = frozenset()  # who has heard a private message
    summaries: dict[str, int] = {}  # the seq of the latest, by viewer

    # Within the turn that is being taken.
    tool_calls: int = 0
    tool_results: int = 0
    child_id: str = ""
    child_ended: bool = False

    waiting: Waiting | None = None
    paused: Paused | None = None
    pause_after_turn: int = 0
    outages: int = 0  # pauses for the provider since the last message
    end_reason: EndReason | None = None

    # Not from the log: the span of whoever set it running, for whichever replica does the work.
    traceparent: str = ""

    @property
    def address(self) -> Address:
        return Address(self.tenant, self.id)

    @property
    def status(self) -> Status:
        if self.end_reason:
            return Status.ENDED
        if self.paused:
            return Status.PAUSED
        return Status.WAITING if self.waiting else Status.RUNNING

    @property
    def turns_before_pause(self) -> int:
        """What is left of a step, for a resumption that no client asked for."""
        return max(self.pause_after_turn - self.turns, 0)

    @property
    def has_live_child(self) -> bool:
        return bool(self.child_id) and not self.child_ended

    @property
    def runnable(self) -> bool:
        """Whether an engine has work to do on it. While a child runs, the work is the child's."""
        return self.status is Status.RUNNING and not self.has_live_child


def blank_state(address: Address, now: datetime) -> State:
    return State(tenant=address.tenant, id=address.id, create_time=now, update_time=now)


def apply(state: State, event: Event) -> State:
    if isinstance(body := event.body, Delta):
        raise TypeError("a delta is not part of the log")
    changes = _changes(state, body)
    # Whatever the event, what it spent and what it set count. An ending only repeats the total.
    if (usage := getattr(body, "usage", NO_USAGE)) != NO_USAGE and not isinstance(body, Ended):
        changes["usage"] = state.usage + usage
    if variables := getattr(body, "variables", None):
        changes["variables"] = state.variables | variables
    return replace(state, last_seq=event.seq, update_time=event.time, **changes)


def _changes(state: State, body: Stored) -> dict[str, Any]:  # noqa: C901 (a table)
    match body:
        case Message():
            return _spoken(state, body)
        case Handoff():
            return _handed_off(state, body)
        case Passed():
            return _turn_taken(state, body.speaker, body.turn, "")
        case Started():
            return {
                "graph": body.graph,
                "graph_version": body.graph_version,
                "seed": body.seed,
                "speaker": body.speaker,
                "opener": body.speaker if body.has_opening else "",
                "parent_id": body.parent_id,
                "expire_time": body.expire_time,
            }
        case ToolCalled():
            return {"tool_calls": state.tool_calls + 1}
        case ToolReturned():
            return {"tool_results": state.tool_results + 1}
        case ChildStarted():
            return {"child_id": body.conversation_id}
        case ChildContinued():
            return {"waiting": None}
        case ChildEnded():
            unattended = 0 if body.attended else state.unattended_turns
            return {"child_ended": True, "waiting": None, "unattended_turns": unattended}
        case Summarized():
            return {"summaries": {**state.summaries, body.viewer: state.last_seq + 1}}
        case GuardFailed():
            return {}
        case HandoffRejected():
            return {"open_turn": replace(state.open_turn or OpenTurn(), rejection=body)}
        case SelectionFailed():
            return {"open_turn": replace(state.open_turn or OpenTurn(), selection_failed=True)}
        case Waiting():
            return {"waiting": body}
        case Paused():
            outages = state.outages + (body.reason is PauseReason.PROVIDER_UNAVAILABLE)
            return {"paused": body, "outages": outages}
        case Resumed():
            return {"paused": None, "pause_after_turn": body.turns and state.turns + body.turns}
        case Ended():
            return {"end_reason": body.reason, "open_turn": None, "waiting": None, "paused": None}
        case _:
            assert_never(body)


def _spoken(state: State, message: Message) -> dict[str, Any]:
    speaker, turn = message.speaker, message.turn
    changes = _turn_taken(state, speaker, turn, message.text) if turn else {}
    if message.role is Role.HUMAN:
        changes["unattended_turns"] = 0
    if message.audience:
        changes["heard_private"] = state.heard_private.union(message.audience, [speaker])
    return changes


def _turn_taken(state: State, speaker: str, turn: int, text: str) -> dict[str, Any]:
    return {
        "turns": turn,
        "unattended_turns": state.unattended_turns + 1,
        "visits": one_more(state.visits, speaker),
        "open_turn": OpenTurn(text=text),
        "waiting": None,
        "outages": 0,
        "tool_calls": 0,
        "tool_results": 0,
        "child_id": "",
        "child_ended": False,
    }


def _handed_off(state: State, handoff: Handoff) -> dict[str, Any]:
    source, target = handoff.speaker, handoff.next
    return {
        "speaker": target,
        "asked_by": state.asked_by if target == source else source,
        "taken": {**state.taken, source: one_more(state.taken.get(source, {}), target)},
        "open_turn": None,
        "waiting": None,
    }


def one_more(counts: dict[str, int], name: str) -> dict[str, int]:
    return {**counts, name: counts.get(name, 0) + 1}
