"""One conversation's watchers in this process, and the previews that they are shown."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from nextspeaker.base.sizes import size_of
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Delta, Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.plan.plan import Plan
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.stage import Stage
from nextspeaker.runtime.watch_queue import QueueItem, WatchQueue
from nextspeaker.speakers.draft import Draft
from nextspeaker.stores.coordination import Previewed


class Broadcast:
    """Exists while a conversation is watched or driven, and no longer."""

    def __init__(self, address: Address, relay: Callable[[Previewed], None]) -> None:
        self._address = address
        self._relay = relay
        self.stages: defaultdict[str, Stage] = defaultdict(Stage)  # by speaker
        self.holders = 0
        self.queues: set[WatchQueue] = set()
        self.last_seq = 0  # the last event that its watchers have been told of
        self._turn = 0
        self._graph_changes = 0

    def draft_for(self, plan: Plan, voice: State) -> Draft:
        self.note_graph_changes(len(voice.graph_changes))
        self._begin(voice.turns + 1)
        return self.stages[voice.speaker].draft_for(
            plan, voice, partial(self.show, voice.attempt.restarts)
        )

    def note_graph_changes(self, count: int) -> None:
        """Before a delta: its audience is the new graph's, so no watcher may be behind on that."""
        if count > self._graph_changes:
            self._graph_changes = count
            self.put(None)

    def close_drafts(self) -> None:
        for stage in self.stages.values():
            stage.close()

    def end_previews(self) -> None:
        for stage in self.stages.values():
            stage.end_preview()

    def add(self, queue: WatchQueue) -> None:
        self.queues.add(queue)
        for stage in self.stages.values() if queue.wants_deltas else ():
            if so_far := stage.so_far():
                queue.put(Event(self._address.id, 0, now(), so_far))

    def put(self, item: QueueItem, size: int = 0) -> None:
        for queue in self.queues:
            queue.put(item, size)

    def announce(self, decision: Decision) -> None:
        self.last_seq = decision.state.last_seq
        if not decision.state.runnable:
            self.end_previews()
        for event in decision.events:
            if stopped := event.interrupted:
                self.stages[stopped.speaker].void_preview()
        if self.queues:
            self.put(decision, _size_of(decision))

    def relay_so_far(self) -> None:
        for stage in self.stages.values():
            if (so_far := stage.so_far()) and not stage.is_remote:
                self._relay(
                    Previewed(self._address, so_far, 0, self._graph_changes, stage.restarts)
                )

    def show(
        self, restarts: int, delta: Delta, sender: str = "", offset: int | None = None
    ) -> None:
        """Show a delta to this process's watchers."""
        self._begin(delta.turn)
        if delta.turn < self._turn:
            return
        if (new := self.stages[delta.speaker].extend(restarts, delta, sender, offset)) is None:
            return
        shown, start = new
        if not sender:
            self._relay(Previewed(self._address, shown, start, self._graph_changes, restarts))
        event = Event(self._address.id, 0, now(), shown)
        for queue in self.queues:
            if queue.wants_deltas:
                queue.put(event)

    def _begin(self, turn: int) -> None:
        if turn > self._turn:
            self.close_drafts()
            self.stages.clear()
            self._turn = turn


def _size_of(decision: Decision) -> int:
    """The parts that can be large, with those of the decisions that it keeps alive."""
    return sum(
        size_of((it.events, it.state.queued, it.state.variables, it.state.gathering))
        + sum(map(len, it.files.values()))
        for it in decision.with_ancestors[-1].with_descendants()
    )
