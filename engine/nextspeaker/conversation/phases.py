"""The phases of a conversation, and the one table of moves between them.

A conversation is always in exactly one phase, which says what must happen next and holds what that
needs. A turn starts in `Speaking`, and ends when a handoff leaves `Choosing`:

    a model, script or function   Speaking -> Choosing
    a model that calls tools      Speaking -> RunningTools -> Speaking -> Choosing
    a call that needs approval    RunningTools -> AwaitingApproval -> RunningTools
    a person                      Speaking -> AwaitingPost -> Choosing
    a graph                       Speaking -> ChildRunning <-> ChildWaiting -> ChildOver -> Choosing
    a client picks who is next    Choosing -> AwaitingHandoff -> Speaking

Two things go on beside the phase, and never change it: a pause, and posts made out of turn.

An event that the table does not list for the current phase is a bug in whatever decided on it. It
is refused before it can be stored. Stored logs are folded through this table too, so a move that
has been released is never removed.
"""

from collections.abc import Callable
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.conversation.events import (
    ApprovalDecided,
    ChildContinued,
    ChildEnded,
    ChildStarted,
    Ended,
    EndReason,
    GuardFailed,
    Handoff,
    HandoffRejected,
    Message,
    Passed,
    Paused,
    ReplyRejected,
    Resumed,
    Retrieved,
    SelectionFailed,
    Started,
    Stored,
    Summarized,
    ToolCalled,
    ToolReturned,
    Waiting,
)


class _Phase(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag=True):
    pass


class Unstarted(_Phase, frozen=True):
    """The log is empty."""


class Speaking(_Phase, frozen=True):
    """The speaker is to say something. `tool_calls` have been made and answered in this turn."""

    tool_calls: int = 0
    rejected: int = 0  # replies since then that did not fit the speaker's `output`


class RunningTools(_Phase, frozen=True):
    """Of this turn's tool calls, only the first `returned` have a result."""

    called: int
    returned: int
    approved: str | None = None  # the arguments with which the next call may run


class AwaitingApproval(_Phase, frozen=True):
    """The next tool call is held until a seat decides."""

    tools: RunningTools
    waiting: Waiting


class AwaitingPost(_Phase, frozen=True):
    """The speaker is a seat, and its person has not posted yet."""

    waiting: Waiting


class ChildRunning(_Phase, frozen=True):
    """The speaker is a graph, and the work is its conversation's."""

    child_id: str


class ChildWaiting(_Phase, frozen=True):
    """The child waits for a client, so this conversation does too."""

    child_id: str
    waiting: Waiting


class ChildOver(_Phase, frozen=True):
    """The child has ended, and its last words are still to become this turn's message."""

    child_id: str


class Choosing(_Phase, frozen=True):
    """The turn has been taken, and who speaks next is still to be decided."""

    text: str = ""  # what was said, which guards may read
    rejection: HandoffRejected | None = None
    selection_failed: bool = False
    data: dict[str, Any] = {}  # as for `text`


class AwaitingHandoff(_Phase, frozen=True):
    """The `manual` step has left the choice to a client."""

    choosing: Choosing
    waiting: Waiting


class Over(_Phase, frozen=True):
    reason: EndReason


_Ongoing = (
    Speaking
    | RunningTools
    | AwaitingApproval
    | AwaitingPost
    | ChildRunning
    | ChildWaiting
    | ChildOver
    | Choosing
    | AwaitingHandoff
)
Phase = Unstarted | _Ongoing | Over


def _spoken(_: Phase, message: Message) -> Phase:
    return Choosing(message.text, data=message.data)


def _passed(_phase: Phase, _event: Passed) -> Phase:
    return Choosing()


def _handed_off(_phase: Phase, _event: Handoff) -> Phase:
    return Speaking()


def _tool_returned(phase: RunningTools, _: ToolReturned) -> Phase:
    returned = phase.returned + 1
    return Speaking(returned) if returned == phase.called else RunningTools(phase.called, returned)


def _decided(phase: AwaitingApproval, decided: ApprovalDecided) -> Phase:
    approval = phase.waiting.approval
    return replace(
        phase.tools, approved=approval.arguments if decided.approved and approval else None
    )


# By phase and then by event: a function from the two to the next phase.
MOVES: dict[type[Phase], dict[type[Stored], Callable[[Any, Any], Phase]]] = {
    Unstarted: {
        Started: lambda phase, event: Speaking(),
    },
    Speaking: {
        Message: _spoken,
        Passed: _passed,
        ToolCalled: lambda phase, event: RunningTools(phase.tool_calls + 1, phase.tool_calls),
        Summarized: lambda phase, event: phase,
        Retrieved: lambda phase, event: phase,
        ReplyRejected: lambda phase, event: replace(phase, rejected=phase.rejected + 1),
        Waiting: lambda phase, event: AwaitingPost(event),
        ChildStarted: lambda phase, event: ChildRunning(event.conversation_id),
    },
    RunningTools: {
        ToolCalled: lambda phase, event: RunningTools(phase.called + 1, phase.returned),
        ToolReturned: _tool_returned,
        Message: _spoken,  # a cancellation keeps the words that came with the calls
        Waiting: lambda phase, event: AwaitingApproval(phase, event),
    },
    AwaitingApproval: {
        ApprovalDecided: _decided,
        Waiting: lambda phase, event: replace(phase, waiting=event),  # a fork asks again
    },
    AwaitingPost: {
        Message: _spoken,
        Passed: _passed,
        Waiting: lambda phase, event: AwaitingPost(event),  # a fork starts the timeout again
    },
    ChildRunning: {
        Waiting: lambda phase, event: ChildWaiting(phase.child_id, event),
        ChildEnded: lambda phase, event: ChildOver(phase.child_id),
    },
    ChildWaiting: {
        Waiting: lambda phase, event: ChildWaiting(phase.child_id, event),
        ChildContinued: lambda phase, event: ChildRunning(phase.child_id),
        ChildEnded: lambda phase, event: ChildOver(phase.child_id),
    },
    ChildOver: {
        Message: _spoken,
        Passed: _passed,
    },
    Choosing: {
        GuardFailed: lambda phase, event: phase,
        HandoffRejected: lambda phase, event: replace(phase, rejection=event),
        SelectionFailed: lambda phase, event: replace(phase, selection_failed=True),
        Waiting: lambda phase, event: AwaitingHandoff(phase, event),
        Handoff: _handed_off,
    },
    AwaitingHandoff: {
        Handoff: _handed_off,
    },
    Over: {},
}
for _ongoing in get_args(_Ongoing):
    MOVES[_ongoing][Ended] = lambda phase, event: Over(event.reason)


class IllegalMoveError(Exception):
    pass


def can_happen(kind: type[Stored], phase: Phase) -> bool:
    return kind in MOVES[type(phase)]


def next_phase(phase: Phase, event: Stored) -> Phase | None:
    """None for an event that goes on beside the phase."""
    is_aside = isinstance(event, Paused | Resumed) or (
        isinstance(event, Message) and not event.turn
    )
    if is_aside and not isinstance(phase, Unstarted | Over):
        return None
    if (move := MOVES[type(phase)].get(type(event))) is None:
        raise IllegalMoveError(f"{type(event).__name__} cannot happen in {type(phase).__name__}")
    return move(phase, event)
