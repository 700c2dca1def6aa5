"""A conversation's state, and the one function that changes it."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple, assert_never

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.conversation.events import (
    NO_USAGE,
    Delta,
    Ended,
    EndReason,
    Event,
    Handoff,
    HandoffRejected,
    Message,
    Paused,
    PauseReason,
    Resumed,
    SelectionFailed,
    Started,
    Usage,
    Waiting,
)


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

    speaker: str = ""
    asked_by: str = ""  # the last other speaker to hand off to this one
    open_turn: OpenTurn | None = None
    turns: int = 0
    unattended_turns: int = 0
    visits: dict[str, int] = {}
    usage: Usage = NO_USAGE

    waiting: Waiting | None = None
    paused: Paused | None = None
    pause_after_turn: int = 0
    outages: int = 0  # pauses for the provider since the last message
    end_reason: EndReason | None = None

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


def blank_state(address: Address, now: datetime) -> State:
    return State(tenant=address.tenant, id=address.id, create_time=now, update_time=now)


def apply(state: State, event: Event) -> State:
    return replace(state, last_seq=event.seq, update_time=event.time, **_changes(state, event))


def _changes(state: State, event: Event) -> dict[str, Any]:
    match body := event.body:
        case Message():
            return _spoken(state, body)
        case Handoff():
            return {
                "speaker": body.next,
                "asked_by": state.asked_by if body.next == body.speaker else body.speaker,
                "open_turn": None,
                "waiting": None,
                "usage": state.usage + body.usage,
            }
        case Started():
            return {
                "graph": body.graph,
                "graph_version": body.graph_version,
                "seed": body.seed,
                "variables": body.variables,
                "speaker": body.speaker,
                "opener": body.speaker if body.has_opening else "",
            }
        case HandoffRejected():
            return {"open_turn": replace(state.open_turn or OpenTurn(), rejection=body)}
        case SelectionFailed():
            open_turn = replace(state.open_turn or OpenTurn(), selection_failed=True)
            return {"open_turn": open_turn, "usage": state.usage + body.usage}
        case Waiting():
            return {"waiting": body}
        case Paused():
            return {
                "paused": body,
                "outages": state.outages + (body.reason is PauseReason.PROVIDER_UNAVAILABLE),
                "usage": state.usage + body.usage,
            }
        case Resumed():
            return {"paused": None, "pause_after_turn": body.turns and state.turns + body.turns}
        case Ended():
            return {"end_reason": body.reason, "open_turn": None, "waiting": None, "paused": None}
        case Delta():
            raise TypeError("a delta is not part of the log")
        case _:
            assert_never(body)


def _spoken(state: State, message: Message) -> dict[str, Any]:
    return {
        "turns": message.turn,
        "unattended_turns": state.unattended_turns + 1,
        "visits": {**state.visits, message.speaker: state.visits.get(message.speaker, 0) + 1},
        "open_turn": OpenTurn(),
        "usage": state.usage + message.usage,
        "outages": 0,
    }
