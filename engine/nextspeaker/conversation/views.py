"""What callers are told about a conversation, other than its events."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct

from nextspeaker.conversation import open_edges
from nextspeaker.conversation.events import Message, Paused, Waiting
from nextspeaker.conversation.state import State, Status
from nextspeaker.conversation.values import NO_USAGE, EndReason, Role, Usage
from nextspeaker.plan.plan import Plan


class Participant(Struct, frozen=True, kw_only=True):
    """Someone who has spoken. A human seat has one for each author."""

    speaker: str
    author: str = ""
    role: Role


class Conversation(Struct, frozen=True, kw_only=True):
    """Where a conversation stands as of event `last_seq`."""

    id: str
    graph: str
    graph_version: str
    status: Status
    speaker: str = ""
    allowed: tuple[str, ...] = ()
    turns: int = 0
    last_seq: int = 0
    participants: tuple[Participant, ...] = ()
    usage: Usage = NO_USAGE
    variables: dict[str, Any] = {}
    waiting: Waiting | None = None
    paused: Paused | None = None
    end_reason: EndReason | None = None
    parent_id: str = ""
    child_id: str = ""
    seats: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    taken_over: dict[str, str] = {}  # by speaker: the author who speaks for it
    create_time: datetime
    update_time: datetime


def conversation_view(
    plan: Plan, state: State, participants: Iterable[Participant]
) -> Conversation:
    ended = state.status is Status.ENDED
    return Conversation(
        id=state.id,
        graph=state.graph,
        graph_version=state.graph_version,
        status=state.status,
        speaker="" if ended else state.speaker,
        allowed=() if ended else _allowed(plan, state),
        turns=state.turns,
        last_seq=state.last_seq,
        participants=tuple(participants),
        usage=state.usage,
        variables=state.variables,
        waiting=state.waiting,
        paused=state.paused,
        end_reason=state.end_reason,
        parent_id=state.parent_id,
        child_id=state.live_child_id,
        seats=plan.family_seats,
        labels=state.labels,
        taken_over=state.taken_over,
        create_time=state.create_time,
        update_time=state.update_time,
    )


def _allowed(plan: Plan, state: State) -> tuple[str, ...]:
    return state.waiting.allowed if state.waiting else open_edges.allowed(plan, state)


class Window(Struct, frozen=True, kw_only=True):
    """What a viewer remembers. `tokens` is what `messages` take, with their labels.

    If it was read in pages, this is one of them, and `next_page_token` is "" on the last.
    """

    messages: tuple[Message, ...] = ()
    summary: str = ""
    text: str = ""
    tokens: int = 0
    next_page_token: str = ""


class RequestDetails(Struct, frozen=True, kw_only=True):
    """About one request. Its window held `shown` messages, and `left_out` more did not fit."""

    speaker: str
    purpose: str  # "reply", "summary" or "select"
    exact: bool = False
    shown: int = 0
    left_out: int = 0
    notes: tuple[str, ...] = ()


class Prompt(Struct, frozen=True, kw_only=True):
    """The JSON that models were sent in one turn. `exact` if each has its stored digest."""

    requests: tuple[str, ...] = ()
    exact: bool = False
    details: tuple[RequestDetails, ...] = ()


class MessageHit(Struct, frozen=True, kw_only=True):
    """A message that a search found. `score` compares only with others from the same search."""

    conversation_id: str
    seq: int
    message: Message
    score: float = 0.0
    time: datetime
