"""The events that one input leads to."""

from datetime import datetime

from nextspeaker.conversation.events import Ended, EndReason, Event, Stored
from nextspeaker.conversation.state import State, Status, apply
from nextspeaker.graph.graph import Graph


class Decision:
    """Events that are stored together or not at all. `state` already includes them."""

    def __init__(self, graph: Graph, state: State, now: datetime) -> None:
        self.graph = graph
        self.before = state
        self.state = state
        self.now = now
        self.events: list[Event] = []

    @property
    def sets_running(self) -> bool:
        """Whether these events make work for an engine."""
        was_running = self.before.last_seq and self.before.status is Status.RUNNING
        return self.state.status is Status.RUNNING and not was_running

    def add(self, body: Stored) -> None:
        event = Event(self.state.id, self.state.last_seq + 1, self.now, body)
        self.events.append(event)
        self.state = apply(self.state, event)

    def end(self, reason: EndReason) -> None:
        self.add(Ended(reason=reason, turns=self.state.turns, usage=self.state.usage))
