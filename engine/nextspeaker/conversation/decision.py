"""The events that one input leads to."""

from collections.abc import Iterator
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from nextspeaker.base.effort import spend
from nextspeaker.base.tokens import count
from nextspeaker.conversation.events import (
    ChildEnded,
    Delta,
    Ended,
    Event,
    MemberReplied,
    Message,
    PostQueued,
    Stored,
    ToolCalled,
    ToolReturned,
)
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.state import State
from nextspeaker.conversation.under_way import NOTHING_UNDER_WAY, UnderWay
from nextspeaker.conversation.values import NO_USAGE, EndReason, Usage
from nextspeaker.plan.plan import Plan

_Body = TypeVar("_Body", bound=Stored)

_STEPS_AN_EVENT = 30


class Decision:
    """Events that are stored together or not at all. `state` already includes them.

    A conversation's parent and live children are decided on with it, and stored in one transaction.
    """

    def __init__(
        self, plan: Plan, state: State, now: datetime, under_way: UnderWay = NOTHING_UNDER_WAY
    ) -> None:
        self.plan = plan
        self.before = state
        self.state = state
        self.now = now
        self.under_way = under_way
        self.events: list[Event] = []
        self.files: dict[str, bytes] = {}  # the data of these events' attachments, by id
        self.parent: Decision | None = None
        self.children: dict[str, Decision] = {}  # by id
        self.receipt_seq = 0  # what the client is told, if not the first of these events
        self.is_accounted_for = False  # its ending, with its usage, is in its parent's log

    @property
    def sets_running(self) -> bool:
        """Whether these events make work for an engine."""
        return self.state.runnable and not (self.before.last_seq and self.before.runnable)

    @property
    def whole(self) -> "Decision":
        """For a member, the decision of its conversation."""
        return self

    @property
    def innermost(self) -> "Decision":
        """It goes no further than a group, which may have several children."""
        child = self.children.get(self.state.live_child_id)
        return child.innermost if child else self

    @property
    def with_ancestors(self) -> list["Decision"]:
        """This one, its parent, and so on."""
        return [self, *(self.parent.with_ancestors if self.parent else ())]

    def with_descendants(self) -> Iterator["Decision"]:
        """Each comes after its own children."""
        for child in self.children.values():
            yield from child.with_descendants()
        yield self

    def link_child(self, child: "Decision") -> None:
        self.children[child.state.id], child.parent = child, self

    def add(self, body: Stored) -> None:
        if isinstance(body, MemberReplied | PostQueued):
            body = replace(body, message=self._completed(body.message))
        self.add_verbatim(self.now, self._completed(body))

    def add_verbatim(self, time: datetime, body: Stored | Delta) -> None:
        """Add an event as it is. A fork copies its source's events this way."""
        spend(_STEPS_AN_EVENT)
        event = Event(self.state.id, self.state.last_seq + 1, time, body)
        self.events.append(event)
        self.state = apply(self.state, event)

    def end(self, reason: EndReason, dropped: Usage = NO_USAGE, member: str = "") -> None:
        """`dropped` is what model calls have used that no other event records.

        If a `member`'s own step ends the conversation, that step has accounted for itself.
        """
        dropped += self.wind_up(but=member)
        for post in self.state.queued:
            self.add(post)
        self.add(Ended(reason=reason, turns=self.state.turns, usage=self.state.usage + dropped))

    def wind_up(self, but: str = "") -> Usage:
        """Cancel its children and members, and store replies as messages. Gives what is dropped."""
        state, dropped = self.state, NO_USAGE
        for child_id in state.live_children:
            if not (child := self.children[child_id]).state.end_reason:
                child.cancel()
            self.note_ending_of(child)
        if gathering := state.gathering:
            others = (state.voice(name) for name in gathering.unanswered if name != but)
            dropped = sum(map(self.under_way.forfeit, others), NO_USAGE)
            for reply in gathering.replies:
                self.add(replace(reply, unheard_from=state.unheard_from(state.asked_at)))
        return dropped

    def cancel(self) -> None:
        self.end(EndReason.CANCELLED, self.under_way.forfeit(self.state))

    def cut_off(self) -> Message | None:
        """Stop the speaker's reply, and give the words that watchers have seen of it."""
        words = self.under_way.cut_off(self.state)
        # They may be of a later step than `state`. Then this append loses, and is decided again.
        return words if words and words.turn == self.state.turns + 1 else None

    def note_ending_of(self, child: "Decision") -> None:
        ended = child.state
        assert ended.end_reason is not None
        child.is_accounted_for = True
        self.add(
            ChildEnded(
                speaker=self.state.live_children[ended.id],
                conversation_id=ended.id,
                reason=ended.end_reason,
                attended=ended.unattended_turns < ended.turns,
                usage=ended.usage,
                authors=ended.authors,
            )
        )

    def _completed(self, body: _Body) -> _Body:
        """Set its files aside, and fill in the audience and the token count, once and for all."""
        if files := getattr(body, "attachments", None):
            self.files |= {it.id: it.data for it in files if len(it.data) == it.size}
            body = replace(body, attachments=tuple(replace(it, data=b"") for it in files))
        match body:
            case Message():
                audience = body.audience or self.plan.audiences.get(body.speaker, ())
                return replace(body, audience=audience, tokens=body.tokens or count(body.text))
            case ToolCalled():
                return replace(body, tokens=body.tokens or count(f"{body.tool} {body.arguments}"))
            case ToolReturned():
                return replace(body, tokens=body.tokens or count(body.result))
        return body
