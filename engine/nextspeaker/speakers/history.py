"""The messages of a conversation that is being driven, each read from the store at most once."""

from collections.abc import Sequence

from nextspeaker.conversation.events import Event, Message, Started, ToolCalled, ToolReturned
from nextspeaker.conversation.state import Address, State
from nextspeaker.memory.exchange import Exchange
from nextspeaker.stores import Store
from nextspeaker.stores.records import EventQuery, not_found


class History:
    def __init__(self, store: Store, address: Address) -> None:
        self._store = store
        self._address = address
        self._seq = 0
        self.task = ""
        self.messages: list[Message] = []
        self.exchanges: dict[int, list[ToolCalled | ToolReturned]] = {}

    def exchange(self, turn: int) -> Exchange:
        return self.exchanges.get(turn, ())

    async def last_words(self) -> Message | None:
        return next((message for message in reversed(self.messages) if message.text), None)

    async def of_child(self, child_id: str) -> tuple[State, "History"]:
        address = Address(self._address.tenant, child_id)
        if (state := await self._store.load(address)) is None:
            raise not_found(address)
        await (history := History(self._store, address)).catch_up(state.last_seq)
        return state, history

    def absorb(self, events: Sequence[Event]) -> None:
        """Events that leave a gap are ignored here, and read by `catch_up`."""
        for event in events:
            if event.seq == self._seq + 1:
                self._seq = event.seq
                if isinstance(event.body, Message):
                    self.messages.append(event.body)
                elif isinstance(event.body, ToolCalled | ToolReturned):
                    self.exchanges.setdefault(event.body.turn, []).append(event.body)
                elif isinstance(event.body, Started):
                    self.task = event.body.task

    async def catch_up(self, last_seq: int) -> None:
        while self._seq < last_seq:
            if not (
                events := await self._store.read(self._address, EventQuery(after_seq=self._seq))
            ):
                raise not_found(self._address)
            self.absorb(events)
