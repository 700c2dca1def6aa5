"""The events that one input leads to."""

from datetime import datetime

from msgspec.structs import replace

from nextspeaker.base.tokens import count
from nextspeaker.conversation.events import (
    NO_USAGE,
    Delta,
    Ended,
    EndReason,
    Event,
    Message,
    Stored,
    ToolCalled,
    ToolReturned,
    Usage,
)
from nextspeaker.conversation.state import State, apply
from nextspeaker.plan.plan import Plan


class Decision:
    """Events that are stored together or not at all. `state` already includes them.

    A conversation's parent and live child are decided on with it, and stored in one transaction.
    """

    def __init__(self, plan: Plan, state: State, now: datetime) -> None:
        self.plan = plan
        self.before = state
        self.state = state
        self.now = now
        self.events: list[Event] = []
        self.files: dict[str, bytes] = {}  # the data of these events' attachments, by id
        self.parent: Decision | None = None
        self.child: Decision | None = None

    @property
    def sets_running(self) -> bool:
        """Whether these events make work for an engine."""
        return self.state.runnable and not (self.before.last_seq and self.before.runnable)

    @property
    def innermost(self) -> "Decision":
        return self.child.innermost if self.child else self

    @property
    def with_ancestors(self) -> list["Decision"]:
        """This one, its parent, and so on."""
        return [self, *(self.parent.with_ancestors if self.parent else ())]

    def link_child(self, child: "Decision") -> None:
        self.child, child.parent = child, self

    def add(self, body: Stored) -> None:
        if files := getattr(body, "attachments", None):
            self.files |= {it.id: it.data for it in files if len(it.data) == it.size}
            body = replace(body, attachments=tuple(replace(it, data=b"") for it in files))
        self.add_verbatim(self.now, self._completed(body))

    def add_verbatim(self, time: datetime, body: Stored | Delta) -> None:
        """Add an event as it is. A fork copies its source's events this way."""
        event = Event(self.state.id, self.state.last_seq + 1, time, body)
        self.events.append(event)
        self.state = apply(self.state, event)

    def end(self, reason: EndReason, dropped: Usage = NO_USAGE) -> None:
        """`dropped` is what model calls have used that no other event records."""
        self.add(Ended(reason=reason, turns=self.state.turns, usage=self.state.usage + dropped))

    def _completed(self, body: Stored) -> Stored:
        """Fill in the speaker's audience and the token count, which is then never taken again."""
        match body:
            case Message():
                audience = body.audience or self.plan.audiences.get(body.speaker, ())
                return replace(body, audience=audience, tokens=body.tokens or count(body.text))
            case ToolCalled():
                return replace(body, tokens=body.tokens or count(f"{body.tool} {body.arguments}"))
            case ToolReturned():
                return replace(body, tokens=body.tokens or count(body.result))
        return body
