"""The events of a group's turn, sorted so that its members are read one after another."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from nextspeaker.conversation.events import (
    ApprovalDecided,
    CallDropped,
    Delta,
    Event,
    GraphChanged,
    Interrupted,
    MemberFailed,
    MemberReplied,
    MembersAsked,
    MemberWaiting,
    Message,
    Passed,
    Paused,
    Waiting,
)

_ANSWERS = MemberReplied | Message | Passed


def member_of(event: Event) -> str:
    """Whom an event of a group's turn names. That may be a member, a seat or the group."""
    body = event.body
    if isinstance(body, MembersAsked) and not body.join:
        return body.members[0]
    return body.member if isinstance(body, MemberWaiting) else getattr(body, "speaker", "")


@dataclass(slots=True)
class _Member:
    held: list[Event] = field(default_factory=list)
    attempt: int = 0  # of its last delta
    has_answered: bool = False
    is_live: bool = False  # someone is watching for what is held

    def drop_deltas(self) -> None:
        self.held = [it for it in self.held if not it.delta]


class MemberOrder:
    """Members come in the listed order. But one that is live need not wait for a silent one."""

    def __init__(self, members: tuple[str, ...]) -> None:
        self._members = {name: _Member() for name in members}
        self._speaking: _Member | None = None  # it has been given out in part, so nobody may cut in
        self._between: list[Event] = []  # no member's own, and due as soon as none is speaking
        self._posts: list[Event] = []  # that no member heard
        self._questions: dict[str, tuple[str, Event]] = {}  # by approval id, with who asked
        self._waiting: Event | None = None

    def add(self, event: Event, *, is_live: bool) -> list[Event]:
        match body := event.body:
            case Message(turn=0):
                self._posts.append(event)
            case Waiting():
                self._waiting = event
            case GraphChanged():
                self._rename(body.renames)
                self._between.append(event)
            case CallDropped():
                pass
            case Paused():
                self._drop_deltas()
                self._speaking = None
                return [*self._due(), event]
            case MembersAsked():
                for name in body.members:
                    self._hold(name, replace(event, body=replace(body, members=(name,))), is_live)
            case ApprovalDecided() if body.approval_id in self._questions:
                # A question is kept for its answer, so that of several, each is beside its own.
                name, question = self._questions.pop(body.approval_id)
                self._hold(name, question, is_live)
                self._hold(name, event, is_live)
                self._waiting = None
            case _ if (name := member_of(event)) in self._members:
                self._hold(name, event, is_live)
            case _:
                self._between.append(event)
        return self._due()

    def release(self) -> list[Event]:
        """All that is held, and last, what the group waits for."""
        self._drop_deltas()
        self._speaking = None
        events, self._between = self._between, []
        for member in self._members.values():
            events += member.held
            member.held, member.is_live = [], False
        events += filter(None, [*self._posts, self._waiting])
        self._posts, self._waiting = [], None
        return events

    def close(self, last: Event) -> list[Event]:
        """`last` is the join, or the conversation's ending."""
        posts, self._posts, self._waiting = self._posts, [], None
        replies = self.release()
        return [*replies, last, *posts] if last.joined else [*replies, *posts, last]

    def _rename(self, renames: dict[str, str]) -> None:
        self._members = {renames.get(name, name): it for name, it in self._members.items()}
        for approval_id, (name, question) in self._questions.items():
            self._questions[approval_id] = renames.get(name, name), question

    def _hold(self, name: str, event: Event, is_live: bool) -> None:
        member, body = self._members[name], event.body
        if member.has_answered:
            return  # the message that repeats its reply
        if isinstance(body, Delta):
            if body.attempt != member.attempt:
                member.drop_deltas()
            member.attempt = body.attempt
        elif isinstance(body, _ANSWERS | MemberFailed | Interrupted):
            member.drop_deltas()
        elif isinstance(body, MemberWaiting) and (approval := body.waiting.approval):
            self._questions[approval.id] = name, replace(event, body=body.waiting)
        member.held.append(event)
        member.has_answered = isinstance(body, _ANSWERS)
        member.is_live |= is_live

    def _drop_deltas(self) -> None:
        for member in self._members.values():
            member.drop_deltas()

    def _due(self) -> list[Event]:
        events: list[Event] = []
        while True:
            if self._speaking is None:
                events += self._between
                self._between = []
            member = self._speaking or self._next()
            if member is None or not member.held:
                return events
            events += member.held
            stops = isinstance(events[-1].body, _ANSWERS | MemberFailed | MemberWaiting)
            member.held, member.is_live, self._speaking = [], False, None if stops else member

    def _next(self) -> _Member | None:
        members = self._members.values()
        first = next((it for it in members if it.held or not it.has_answered), None)
        if first and first.held:
            return first
        return next((it for it in members if it.held and it.is_live), None)
