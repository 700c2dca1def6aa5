"""A conversation's messages, read from its end and no further back than a window reaches."""

import asyncio
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, dropwhile

from msgspec.structs import replace

from nextspeaker.base.effort import TooSlowError, hastily
from nextspeaker.base.off_loop import TURNS
from nextspeaker.conversation.events import Event, Message, Started, Summarized
from nextspeaker.conversation.lineage import GraphChange, in_present_names, since
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.values import Attachment
from nextspeaker.memory.window import Entry, MemoryWindow, fill_window
from nextspeaker.plan.plan import FULL_MEMORY, Memory
from nextspeaker.speakers.attachments import Attachments
from nextspeaker.speakers.stretch import Stretch, Unfinished
from nextspeaker.stores import Store
from nextspeaker.stores.reading import state_of
from nextspeaker.stores.records import EventQuery, not_found

_FIRST_PAGE = 64
_LARGEST_PAGE = 500
_EVENTS_BETWEEN_TRIMS = 512
_LAST_MESSAGE = replace(FULL_MEMORY, kind="message_buffer", max_messages=1)


class SharedSummary:
    """Members who need the same summary at the same time make one call for it."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.latest: Summarized | None = None  # it may not be stored yet


class History:
    """Holds the events from `_first` to `_last`, and drops those that no window uses.

    Speakers have the names that they have after `graph_changes`. A later one needs a new history.
    """

    def __init__(
        self, store: Store, address: Address, graph_changes: Sequence[GraphChange] = ()
    ) -> None:
        self._store = store
        self._address = address
        self.graph_changes = graph_changes
        self._first, self._last = 1, 0
        self._held = Stretch()
        self._reading = asyncio.Lock()  # the members of a group share one history
        self._summary: dict[str, Event] = {}
        self._oldest_used = sys.maxsize  # since the last trim
        self._trimmed_at = 0
        self.summarizing: defaultdict[str, SharedSummary] = defaultdict(SharedSummary)  # by viewer
        self.task = ""
        self.task_attachments: tuple[Attachment, ...] = ()
        self.attachments = Attachments(store, address)

    @classmethod
    async def of(cls, store: Store, state: State) -> "History":
        await (history := cls(store, state.address, state.graph_changes)).catch_up(state.last_seq)
        return history

    def after_changes(self, graph_changes: Sequence[GraphChange]) -> "History":
        """One that holds nothing yet."""
        return History(self._store, self._address, graph_changes)

    def unfinished(self, speaker: str) -> Unfinished:
        return self._held.unfinished[speaker]

    def absorb(self, events: Sequence[Event]) -> None:
        """Events that leave a gap are ignored here, and read by `catch_up`."""
        for event in events:
            if event.seq == self._last + 1:
                self._last = event.seq
                self._held.add(event)
                if isinstance(event.body, Started):
                    self.task, self.task_attachments = event.body.task, event.body.attachments

    async def catch_up(self, last_seq: int) -> None:
        if self._last < last_seq or self._last - self._trimmed_at >= _EVENTS_BETWEEN_TRIMS:
            async with self._reading:
                await self._read_through(last_seq)

    async def _read_through(self, last_seq: int) -> None:
        if not self._last and last_seq > _FIRST_PAGE:
            started = (await self._read(EventQuery(limit=1)))[0].started
            self._first, self._held = await self._read_before(last_seq + 1)
            self._last = last_seq
            if started:
                self.task, self.task_attachments = started.task, started.attachments
        while self._last < last_seq:
            page = min(last_seq - self._last, _LARGEST_PAGE)
            self.absorb(await self._read(EventQuery(after_seq=self._last, limit=page)))
        if self._last - self._trimmed_at >= _EVENTS_BETWEEN_TRIMS:
            self._trim()

    async def window(
        self,
        viewer: str,
        memory: Memory,
        room: int | None = None,
        *,
        for_model: bool = True,
        through: int = sys.maxsize,
        only: Callable[[Entry], bool] | None = None,
    ) -> MemoryWindow:
        """Up to the event `through`. Only a model is shown the text of attached documents."""

        def newest_first() -> Iterator[Entry]:
            heard = dropwhile(lambda entry: entry.seq > through, reversed(self._held.entries))
            return filter(only, chain(reversed(self.unfinished(viewer).unspoken), heard))

        while True:
            first = self._first
            try:
                window = hastily(fill_window, newest_first(), viewer, memory, room)
            except TooSlowError:  # a copy, since a fellow member's turn may change the history
                window = await TURNS.run(fill_window, list(newest_first()), viewer, memory, room)
            # One at a time and newest first, since its text may push the others out.
            if for_model and (closed := [it for it in window.entries if it.has_unopened_documents]):
                await self.open(self._held.entries[self._index_of(closed[-1].seq)])
                continue
            if window.cut or first == 1:
                self._note_use(window.entries[0].seq if window.cut and window.entries else 1)
                return window
            await self._reach_back(2 * self._first - self._last - 1)  # twice as far

    async def open(self, entry: Entry) -> None:
        if entry.has_unopened_documents:
            entry.open(await self.attachments.texts_of(entry.stored.attachments))

    async def after(self, seq: int) -> list[Entry]:
        await self._reach_back(seq + 1)
        self._note_use(seq)
        return self._held.entries[self._index_of(seq + 1) :]

    async def last_words(
        self, viewer: str, only: Callable[[Entry], bool], through: int = sys.maxsize
    ) -> Message | None:
        window = await self.window(
            viewer, _LAST_MESSAGE, for_model=False, through=through, only=only
        )
        return window.entries[0].stored if window.entries else None

    async def summary(self, state: State, viewer: str) -> Summarized:
        """The viewer's latest summary. Viewers who have heard nothing private share one."""
        key = viewer if viewer in state.heard_private else ""
        seq, known = state.summaries.get(key), self._summary.get(key)
        if seq and not (known and known.seq == seq):
            [known] = await self._read(EventQuery(after_seq=seq - 1, limit=1))
            self._summary[key] = known
        return (known and known.summarized) or Summarized(viewer=key, through_seq=0)

    async def of_child(self, child_id: str) -> tuple[State, "History"]:
        state = await state_of(self._store, Address(self._address.tenant, child_id))
        return state, await History.of(self._store, state)

    def _note_use(self, seq: int) -> None:
        self._oldest_used = min(self._oldest_used, seq)

    def _trim(self) -> None:
        """Without this, an unattended conversation would grow in memory for as long as it runs."""
        entries = self._held.entries
        # One more entry is kept: a window knows that it is full only when one does not fit.
        unused = self._index_of(self._oldest_used) - 1
        while unused > 0 and entries[unused].was_moved:  # the log is not cut where it is reordered
            unused -= 1
        if unused > 0 and self._trimmed_at:
            del entries[:unused]
            self._first = entries[0].seq
        self._oldest_used, self._trimmed_at = sys.maxsize, self._last

    def _index_of(self, seq: int) -> int:
        return bisect_left(self._held.entries, seq, key=lambda entry: entry.seq)

    async def _reach_back(self, seq: int) -> None:
        async with self._reading:
            while self._first > max(seq, 1):
                border = self._first
                self._first, earlier = await self._read_before(border, border - seq)
                if handoff := (await self._read(EventQuery(after_seq=border - 1, limit=1)))[
                    0
                ].handoff:
                    earlier.add_handoff(handoff)
                self._held.entries[:0] = earlier.entries

    async def _read_before(self, seq: int, wanted: int = 0) -> tuple[int, Stretch]:
        """Starts at a handoff, so that no turn is parted from its tool calls."""
        newest_first: list[Event] = []
        while not (starts := [n for n, it in enumerate(newest_first) if it.handoff or it.started]):
            before = newest_first[-1].seq if newest_first else seq
            query = EventQuery(before_seq=before, limit=max(wanted, _FIRST_PAGE))
            newest_first += await self._read(query)
        stretch = Stretch()
        for event in newest_first[starts[-1] :: -1]:
            stretch.add(event)
        return newest_first[starts[-1]].seq, stretch

    async def _read(self, query: EventQuery) -> list[Event]:
        if not (events := await self._store.read(self._address, query)):
            raise not_found(self._address)
        if changes := self.graph_changes:
            return [in_present_names(it, since(it.seq, changes)) for it in events]
        return events
