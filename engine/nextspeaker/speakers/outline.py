"""Which messages a window holds, and how large they are, without holding their words."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.sizes import size_of
from nextspeaker.conversation.events import Event, Message, ToolCalled, ToolReturned
from nextspeaker.conversation.state import State
from nextspeaker.conversation.visibility import message_for
from nextspeaker.memory.window import Entry, MemoryWindow
from nextspeaker.speakers.history import History
from nextspeaker.stores import Store
from nextspeaker.stores.records import EventQuery

_SOME_TEXT = "…"  # since a window skips a message that has none
_BYTES_FOR_AN_EVENT = 400


class Stub(Message, frozen=True, kw_only=True):
    """A message, as far as a window must know it."""

    seq: int  # an entry's own may be a neighbour's
    size: int  # of the message, as the viewer is given it
    text_size: int  # of its words in a prompt, with those of its form and its documents


def stubs_in(window: MemoryWindow) -> list[Stub]:
    """Without the entries that only stand for tool calls."""
    messages = (entry.message for entry in window.entries)
    return [it for it in messages if isinstance(it, Stub) and it.text]


class Outline(History):
    """A history whose entries hold stubs. `hold` is told of the memory that those take."""

    def __init__(
        self, store: Store, state: State, viewer: str, hold: Callable[[int], Awaitable[None]]
    ) -> None:
        super().__init__(store, state.address, state.graph_changes)
        self._viewer = viewer
        self._hold = hold
        self.heard_size = 0  # in a reply, of the messages that it has read back over
        self._counted_from = state.last_seq + 1

    async def open(self, entry: Entry) -> None:
        """The message is read again, for the words around its documents."""
        if entry.has_unopened_documents and isinstance(entry.message, Stub):
            seq = entry.message.seq
            [event] = await super()._read(EventQuery(after_seq=seq - 1, limit=1))
            assert event.message is not None
            await super().open(whole := Entry.of(seq, event.message))
            entry.message = await without_stalling(self._stub_of, whole)
            entry.has_unopened_documents = False

    async def _read(self, query: EventQuery) -> list[Event]:
        stored = await super()._read(query)
        events = await without_stalling(lambda: [self._without_words(it) for it in stored])
        for event in events if query.before_seq else ():
            if event.seq < self._counted_from and isinstance(stub := event.body, Stub):
                self.heard_size += stub.size + stub.text_size if stub.text else 0
                self._counted_from = event.seq
        await self._hold(_BYTES_FOR_AN_EVENT * len(events))
        return events

    def _without_words(self, event: Event) -> Event:
        match body := event.body:
            case Message():
                body = self._stub_of(Entry.of(event.seq, body))
            case ToolCalled():
                body = replace(body, arguments="", raw="")
            case ToolReturned():
                body = replace(body, result="")
        return replace(event, body=body)

    def _stub_of(self, entry: Entry) -> Stub:
        message, heard = entry.counted(), message_for(self._viewer, entry.stored)
        return Stub(
            speaker=message.speaker,
            author=message.author,
            role=message.role,
            audience=message.audience,
            text=message.text and _SOME_TEXT,
            tokens=message.tokens,
            turn=message.turn,
            interrupted=message.interrupted,
            unheard_from=message.unheard_from,
            attachments=message.attachments if entry.has_unopened_documents else (),
            seq=entry.seq,
            size=size_of(heard) if heard else 0,
            text_size=size_of(message.text) if heard else 0,
        )
