"""The one table of moves between phases.

A turn starts in `Speaking`, and ends when a handoff leaves `Choosing`:

    a model, script or function   Speaking -> Choosing
    a model that calls tools      Speaking -> RunningTools -> Speaking -> Choosing
    a call that needs approval    RunningTools -> AwaitingApproval -> RunningTools
    a person                      Speaking -> AwaitingPost -> Choosing
    a graph                       Speaking -> ChildRunning <-> ChildWaiting -> ChildOver -> Choosing
    a group                       Speaking -> Gathering -> Joining -> Choosing
    a client picks who is next    Choosing -> AwaitingHandoff -> Speaking

Within `Gathering`, each member makes the moves that it would make alone, by this same table, and
stops in `Answered` where it would reach `Choosing`. A member that fails stays where it is.

Some things go on beside the phase, such as a pause and posts made out of turn: see `_is_aside`.

An event that the table does not list for the current phase is a bug in whatever decided on it. It
is refused before it can be stored. Stored logs are folded through this table too, so a move that
has been released is never removed.
"""

from collections.abc import Callable
from typing import Any, cast, get_args

from msgspec.structs import replace

from nextspeaker.conversation import carrying
from nextspeaker.conversation.events import (
    ApprovalDecided,
    CallDropped,
    ChildContinued,
    ChildEnded,
    ChildStarted,
    Ended,
    GraphChanged,
    GuardFailed,
    HandedBack,
    Handoff,
    HandoffRejected,
    Interrupted,
    Joined,
    MemberFailed,
    MemberReplied,
    MembersAsked,
    MemberWaiting,
    Message,
    Passed,
    Paused,
    PostQueued,
    RemoteTaskChanged,
    ReplyRejected,
    Resumed,
    Retrieved,
    SelectionFailed,
    Started,
    Stored,
    Summarized,
    TakenOver,
    ToolCalled,
    ToolReturned,
    Waiting,
)
from nextspeaker.conversation.phases import (
    Answered,
    AwaitingApproval,
    AwaitingHandoff,
    AwaitingPost,
    ChildOver,
    ChildRunning,
    ChildWaiting,
    Choosing,
    Gathering,
    Joining,
    Member,
    MemberPhase,
    Ongoing,
    Over,
    Phase,
    RunningTools,
    Speaking,
    Unstarted,
)


class IllegalMoveError(Exception):
    pass


def _stays(phase: Phase, _: Stored) -> Phase:
    return phase


def _spoken(_: Phase, message: Message) -> Phase:
    return Choosing(message.text, data=message.data)


def _passed(_phase: Phase, _event: Passed) -> Phase:
    return Choosing()


def _starts_turn(_phase: Phase, _event: Stored) -> Phase:
    return Speaking()


def _tool_returned(phase: RunningTools, _: ToolReturned) -> Phase:
    if (returned := phase.returned + 1) < phase.called:
        return RunningTools(phase.called, returned, interrupted=phase.interrupted)
    return Speaking(0 if phase.interrupted else returned)


def _decided(phase: AwaitingApproval, decided: ApprovalDecided) -> Phase:
    approval = phase.waiting.approval
    return replace(
        phase.tools, approved=approval.arguments if decided.approved and approval else None
    )


def _handed_back(phase: AwaitingPost, back: HandedBack) -> Phase:
    return Speaking() if phase.waiting.speaker in back.speakers else phase


def _member_moves(phase: Gathering, name: str, event: Stored) -> Gathering:
    if (member := phase.members.get(name)) is None:
        raise IllegalMoveError(f"{type(event).__name__} is not of a member that was asked")
    moved = _move(member.phase, event)
    if isinstance(moved, Choosing):
        moved = Answered(event if isinstance(event, Message) else None)
    variables = member.variables | getattr(event, "variables", {})
    authors = getattr(event, "authors", member.authors)
    after = Member(cast(MemberPhase, moved), member.moves + 1, variables, authors=authors)
    return replace(phase, members={**phase.members, name: after})


def _its_speaker_moves(phase: Gathering, event: Any) -> Phase:
    return _member_moves(phase, event.speaker, event)


def _member_decided(phase: Gathering, decided: ApprovalDecided) -> Phase:
    """The event names the seat, so the member is found by its question."""
    askers = {
        it.phase.waiting.approval.id: name
        for name, it in phase.members.items()
        if isinstance(it.phase, AwaitingApproval) and it.phase.waiting.approval
    }
    return _member_moves(phase, askers.get(decided.approval_id, ""), decided)


def _members_handed_back(phase: Gathering, back: HandedBack) -> Phase:
    for name, member in phase.members.items():
        if name in back.speakers and isinstance(member.phase, AwaitingPost):
            phase = _member_moves(phase, name, back)
    return phase


def _with_failure(phase: Gathering, names: tuple[str, ...], failure: Paused | None) -> Phase:
    if not set(names) <= set(phase.unanswered):
        raise IllegalMoveError("only a member that has not answered can fail or be asked again")
    changed = {name: replace(phase.members[name], failure=failure) for name in names}
    return replace(phase, members=phase.members | changed)


def _member_failed(phase: Gathering, failed: MemberFailed) -> Phase:
    failure = Paused(reason=failed.reason, detail=failed.detail, retry_time=failed.retry_time)
    return _with_failure(phase, (failed.speaker,), failure)


def _joined(phase: Gathering | Joining, _: Joined) -> Phase:
    replies = ({"speaker": it.speaker, "text": it.text, "data": it.data} for it in phase.replies)
    return Choosing(replies=tuple(replies))


# By phase and then by event: a function from the two to the next phase.
MOVES: dict[type[Phase], dict[type[Stored], Callable[[Any, Any], Phase]]] = {
    Unstarted: {
        Started: _starts_turn,
    },
    Speaking: {
        Message: _spoken,
        Passed: _passed,
        ToolCalled: lambda phase, event: RunningTools(phase.tool_calls + 1, phase.tool_calls),
        Summarized: _stays,
        Retrieved: _stays,
        ReplyRejected: lambda phase, event: replace(phase, rejected=phase.rejected + 1),
        Waiting: lambda phase, event: AwaitingPost(event),
        ChildStarted: lambda phase, event: ChildRunning(event.conversation_id),
        MembersAsked: lambda _, event: Gathering(
            dict.fromkeys(event.members, Member()), event.join
        ),
        Interrupted: _starts_turn,
        GraphChanged: lambda phase, event: Speaking(phase.tool_calls),
    },
    RunningTools: {
        ToolCalled: lambda phase, event: RunningTools(phase.called + 1, phase.returned),
        ToolReturned: _tool_returned,
        Message: _spoken,  # a cancellation keeps the words that came with the calls
        Waiting: lambda phase, event: AwaitingApproval(phase, event),
        Interrupted: lambda phase, event: replace(phase, interrupted=True),
    },
    AwaitingApproval: {
        ApprovalDecided: _decided,
        Waiting: lambda phase, event: replace(phase, waiting=event),  # a fork asks again
        Interrupted: _starts_turn,  # a takeover withdraws the call
        GraphChanged: carrying.approval,
    },
    AwaitingPost: {
        Message: _spoken,
        Passed: _passed,
        Waiting: lambda phase, event: AwaitingPost(event),  # a fork starts the timeout again
        HandedBack: _handed_back,
        GraphChanged: _stays,
    },
    ChildRunning: {
        Waiting: lambda phase, event: ChildWaiting(phase.child_id, event),
        ChildEnded: lambda phase, event: ChildOver(phase.child_id),
        GraphChanged: _stays,
    },
    ChildWaiting: {
        Waiting: lambda phase, event: ChildWaiting(phase.child_id, event),
        ChildContinued: lambda phase, event: ChildRunning(phase.child_id),
        ChildEnded: lambda phase, event: ChildOver(phase.child_id),
        GraphChanged: _stays,
    },
    ChildOver: {
        Message: _spoken,
        Passed: _passed,
        GraphChanged: _stays,
    },
    Gathering: {
        Retrieved: _its_speaker_moves,
        ReplyRejected: _its_speaker_moves,
        ToolCalled: _its_speaker_moves,
        ToolReturned: _its_speaker_moves,
        ChildStarted: _its_speaker_moves,
        ChildContinued: _its_speaker_moves,
        ChildEnded: _its_speaker_moves,
        Interrupted: _its_speaker_moves,
        Passed: _its_speaker_moves,
        MemberReplied: lambda phase, event: _member_moves(phase, event.speaker, event.message),
        MemberWaiting: lambda phase, event: _member_moves(phase, event.member, event.waiting),
        ApprovalDecided: _member_decided,
        HandedBack: _members_handed_back,
        MemberFailed: _member_failed,
        MembersAsked: lambda phase, event: _with_failure(phase, event.members, None),
        Summarized: _stays,
        Waiting: lambda phase, event: replace(phase, announced=event),
        Message: lambda phase, event: Joining(phase.replies),
        Joined: _joined,  # every member passed
        GraphChanged: carrying.gathering,
    },
    Joining: {
        Message: _stays,
        Joined: _joined,
    },
    Choosing: {
        GuardFailed: _stays,
        HandoffRejected: lambda phase, event: replace(phase, rejection=event),
        SelectionFailed: lambda phase, event: replace(phase, selection_failed=True),
        Waiting: lambda phase, event: AwaitingHandoff(phase, event),
        Handoff: _starts_turn,
    },
    AwaitingHandoff: {
        Handoff: _starts_turn,
        GraphChanged: carrying.handoff,
        Waiting: lambda phase, event: replace(phase, waiting=event),  # the new graph's choices
    },
    Answered: {},
    Over: {},
}
for _ongoing in get_args(Ongoing):
    MOVES[_ongoing][Ended] = lambda phase, event: Over(event.reason)

_ASIDES = (Paused, Resumed, PostQueued, CallDropped, TakenOver, HandedBack, RemoteTaskChanged)


def can_happen(kind: type[Stored], phase: Phase) -> bool:
    return kind in MOVES[type(phase)]


def next_phase(phase: Phase, event: Stored) -> Phase | None:
    """None for an event that goes on beside the phase."""
    if _is_aside(phase, event) and not isinstance(phase, Unstarted | Over):
        return None
    return _move(phase, event)


def _is_aside(phase: Phase, event: Stored) -> bool:
    if isinstance(event, Message):
        return not event.turn or event.interrupted
    return isinstance(event, _ASIDES) and not can_happen(type(event), phase)


def _move(phase: Phase, event: Stored) -> Phase:
    if (move := MOVES[type(phase)].get(type(event))) is None:
        raise IllegalMoveError(f"{type(event).__name__} cannot happen in {type(phase).__name__}")
    return move(phase, event)
