"""A conversation's log, and its children's, as turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from nextspeaker.conversation.events import (
    ApprovalDecided,
    ChildEnded,
    ChildStarted,
    Delta,
    Ended,
    Event,
    Handoff,
    Joined,
    MemberReplied,
    MembersAsked,
    MemberWaiting,
    Message,
    Passed,
    PostQueued,
    Started,
    Stored,
    ToolCalled,
    ToolReturned,
    Waiting,
)
from nextspeaker.conversation.values import NO_USAGE, EndReason, Usage, WaitReason
from nextspeaker.plan.names import END
from nextspeaker.testing.cast import Part, Place

Logs = Mapping[str, Sequence[Event]]  # by conversation

_Body = TypeVar("_Body")
_BY_AN_EDGE = (EndReason.TERMINATED, EndReason.COMPLETED)


class Call(NamedTuple):
    called: ToolCalled
    decided: ApprovalDecided | None
    returned: ToolReturned | None


@dataclass(slots=True)
class LoggedTurn:
    """From when a speaker gets the floor, or is asked by its group, until it has handed off."""

    part: Part
    number: int
    is_opening: bool = False
    bodies: list[Stored | Delta] = field(default_factory=list)
    members: dict[str, "LoggedTurn"] = field(default_factory=dict)
    in_child: list["LoggedTurn"] = field(default_factory=list)

    def all(self, kind: type[_Body]) -> list[_Body]:
        return [it for it in self.bodies if isinstance(it, kind)]

    def last(self, kind: type[_Body]) -> _Body | None:
        return next(reversed(self.all(kind)), None)

    @property
    def message(self) -> Message | None:
        if replied := self.last(MemberReplied):
            return replied.message
        return next((it for it in self.all(Message) if it.turn and not it.interrupted), None)

    @property
    def is_taken(self) -> bool:
        return bool(self.message or self.last(Passed) or self.last(Joined))

    @property
    def next(self) -> str:
        """Where its edge led. Empty if it took none."""
        if handoff := self.last(Handoff):
            return handoff.next
        return END if (ended := self.last(Ended)) and ended.reason in _BY_AN_EDGE else ""

    @property
    def awaited_a_handoff(self) -> bool:
        return any(it.reason is WaitReason.HANDOFF and not it.child_id for it in self.all(Waiting))

    @property
    def calls(self) -> list[Call]:
        calls: list[Call] = []
        places: dict[str, int] = {}  # by id. A turn that starts again may use one twice
        held = 0
        for body in self.bodies:
            waiting = body.waiting if isinstance(body, MemberWaiting) else body
            if isinstance(body, ToolCalled):
                places[body.call_id] = len(calls)
                calls.append(Call(body, None, None))
            elif isinstance(waiting, Waiting) and waiting.approval and not waiting.child_id:
                held = places.get(waiting.approval.call_id, held)  # a group repeats its members'
            elif isinstance(body, ApprovalDecided):
                calls[held] = calls[held]._replace(decided=body)
            elif isinstance(body, ToolReturned):
                place = places[body.call_id]
                calls[place] = calls[place]._replace(returned=body)
        return calls

    @property
    def usage(self) -> Usage:
        """With that of the `select` step after it, and without its members' or its child's."""
        own = (it for it in self.bodies if not isinstance(it, Ended | ChildEnded))
        return sum((getattr(it, "usage", NO_USAGE) for it in own), NO_USAGE)

    def with_inner(self) -> Iterator["LoggedTurn"]:
        """Each comes after the turns within it, and members come in their listed order."""
        for inner in (*self.members.values(), *self.in_child):
            yield from inner.with_inner()
        yield self


def turns_of(logs: Logs, conversation_id: str, place: Place = ()) -> list[LoggedTurn]:
    """Those of the speakers who had the floor. The last may not have been taken."""
    turns: list[LoggedTurn] = []
    askers: dict[str, str] = {}  # by approval: the member whose call it holds
    for body in (event.body for event in logs.get(conversation_id, ())):
        if isinstance(body, Started):
            turns.append(LoggedTurn(Part(place, body.speaker), 1, body.has_opening))
        floor = turns[-1]
        if isinstance(body, MembersAsked):
            for name in body.members:
                floor.members.setdefault(name, LoggedTurn(Part(place, name), floor.number))
        if isinstance(body, MemberWaiting) and body.waiting.approval:
            askers[body.waiting.approval.id] = body.member
        turn = floor.members.get(_member_behind(body, askers), floor)
        if not (isinstance(body, Message) and body.group):  # `MemberReplied` has it already
            turn.bodies.append(body)
        if isinstance(body, ChildStarted):
            turn.in_child = turns_of(logs, body.conversation_id, (*place, body.speaker))
        if isinstance(body, Handoff):
            turns.append(LoggedTurn(Part(place, body.next), floor.number + 1))
    return turns


def every_turn(turns: Sequence[LoggedTurn]) -> list[LoggedTurn]:
    return [inner for turn in turns for inner in turn.with_inner()]


def _member_behind(body: Stored | Delta, askers: Mapping[str, str]) -> str:
    match body:
        case MemberWaiting():
            return body.member
        case ApprovalDecided():
            return askers.get(body.approval_id, "")
        case Waiting() | PostQueued():
            return ""
    return getattr(body, "speaker", "")
