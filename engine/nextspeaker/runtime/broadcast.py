"""One conversation's watchers in this process, and the preview that they are shown."""

from collections.abc import Callable
from dataclasses import dataclass, field

from nextspeaker.conversation.events import Delta, Event, Message
from nextspeaker.conversation.state import Address, State
from nextspeaker.plan.plan import Plan
from nextspeaker.providers.meter import Meter
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.watch_queue import QueueItem, WatchQueue
from nextspeaker.speakers.draft import Draft
from nextspeaker.stores.coordination import Previewed


@dataclass(slots=True)
class _Preview:
    """One attempt at a turn. Each replica counts its own from 1, so it is renumbered here."""

    source: tuple[str, int, int]  # the replica ("" for this one), the turn, and its attempt
    speaker: str
    attempt: int
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    live: bool = True

    def delta(self, text: str) -> Delta:
        return Delta(speaker=self.speaker, turn=self.source[1], attempt=self.attempt, text=text)


class Broadcast:
    """Exists while a conversation is watched or driven, and no longer."""

    def __init__(self, address: Address, relay: Callable[[Previewed], None]) -> None:
        self._address = address
        self._relay = relay
        self._preview: _Preview | None = None
        self._draft: Draft | None = None
        self.meter = Meter()  # of the latest step that this process has taken
        self.holders = 0
        self.queues: set[WatchQueue] = set()
        self.last_seq = 0  # the last event that its watchers have been told of

    def draft_for(self, plan: Plan, state: State) -> Draft:
        """One draft serves all the steps of a turn."""
        turn, earlier = state.turns + 1, self._draft
        if (
            earlier
            and (earlier.turn, earlier.speaker) == (turn, state.speaker)
            and not earlier.closed
        ):
            return earlier
        self.close_draft()
        attempt = earlier.attempt + 1 if earlier and earlier.turn == turn else 1
        self._draft = Draft(plan, state.speaker, turn, attempt, self.show)
        return self._draft

    def close_draft(self) -> None:
        if self._draft:
            self._draft.close()
        self.end_preview()

    def end_preview(self) -> None:
        if self._preview:
            self._preview.live = False

    def cut_off(self) -> Message | None:
        """What has been shown of the turn, here or on another replica."""
        if (shown := self.so_far()) and self._preview and self._preview.source[0]:
            text = shown.text
            return Message(
                speaker=shown.speaker, text=text, raw=text, turn=shown.turn, truncated=True
            )
        return self._draft.cut_off() if self._draft else None

    def so_far(self) -> Delta | None:
        preview = self._preview
        return (
            preview.delta("".join(preview.pieces))
            if preview and preview.live and preview.length
            else None
        )

    def add(self, queue: WatchQueue) -> None:
        self.queues.add(queue)
        if queue.wants_deltas and (so_far := self.so_far()):
            queue.put(Event(self._address.id, 0, now(), so_far))

    def put(self, item: QueueItem) -> None:
        for queue in self.queues:
            queue.put(item)

    def relay_so_far(self) -> None:
        if (so_far := self.so_far()) and self._preview and not self._preview.source[0]:
            self._relay(Previewed(self._address, so_far, 0))

    def show(self, delta: Delta, sender: str = "", offset: int | None = None) -> None:
        """Show a delta to this process's watchers.

        One from another replica may overlap earlier text or follow a gap, so `offset` says where it
        starts.
        """
        preview, source, text = self._preview, (sender, delta.turn, delta.attempt), delta.text
        if preview is None or preview.source != source:
            last_turn, last_attempt = (preview.source[1], preview.attempt) if preview else (0, 0)
            if offset or delta.turn < last_turn:
                return
            attempt = max(delta.attempt, last_attempt + 1 if last_turn == delta.turn else 1)
            preview = self._preview = _Preview(source, delta.speaker, attempt)
        elif offset is not None:
            text = text[preview.length - offset :] if offset <= preview.length else ""
            if not text:
                return
        event = Event(self._address.id, 0, now(), shown := preview.delta(text))
        if not sender:
            self._relay(Previewed(self._address, shown, preview.length))
        preview.pieces.append(text)
        preview.length, preview.live = preview.length + len(text), True
        for queue in self.queues:
            if queue.wants_deltas:
                queue.put(event)
