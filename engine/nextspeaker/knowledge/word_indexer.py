"""Moving stored messages from the backlog into the index of words."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from nextspeaker.conversation.events import Message, Started
from nextspeaker.conversation.state import Address
from nextspeaker.search.hearing import Room
from nextspeaker.search.index import Index, Messages, NewMessage, Unindexed
from nextspeaker.search.terms import as_stored, terms_of

# None if the conversation is gone, or is a newer version's.
FindRoom = Callable[[Address], Awaitable[Room | None]]

_RETRY_SECONDS = 0.01
_ROOMS_KEPT = 4096


class WordIndexer:
    def __init__(self, index: Index, find_room: FindRoom) -> None:
        self._index = index
        self._find_room = find_room
        self._rooms: OrderedDict[int, Room] = OrderedDict()  # by the conversation's key

    async def catch_up(self, scope: Messages) -> None:
        """Returns when all of the scope that was stored before this call is indexed."""
        while (backlog := await self._index.backlog(scope)).events:
            placed = [(it, room) for it in backlog.events if (room := await self._room_of(it))]
            if not placed:
                return
            entries = await asyncio.to_thread(_entries, placed)
            if await self._index.add_messages(entries) < len(entries):
                await asyncio.sleep(_RETRY_SECONDS)  # another indexer has the rest, or had
            elif backlog.is_all:
                return

    async def _room_of(self, event: Unindexed) -> Room | None:
        address = Address(event.tenant, event.conversation_id)
        if room := self._rooms.pop(event.conversation, None) or await self._find_room(address):
            self._rooms[event.conversation] = room
            if len(self._rooms) > _ROOMS_KEPT:
                self._rooms.popitem(last=False)
        return room


def _entries(placed: list[tuple[Unindexed, Room]]) -> list[NewMessage]:
    entries, everyone = [], dict[int, str]()
    for (conversation, _, _, seq, body), room in placed:
        if conversation not in everyone:
            everyone[conversation] = room.everyone()
        heard_by = everyone[conversation]
        if isinstance(body, Message) and body.audience:
            heard_by = room.audience_of(body)
        terms = _terms(body)
        entries.append(NewMessage(conversation, seq, heard_by, as_stored(terms), len(terms)))
    return entries


def _terms(body: Message | Started) -> list[str]:
    """A message is found by who wrote it too, unless it has no words."""
    if isinstance(body, Started):
        return terms_of(body.task)
    terms = terms_of(body.text)
    return terms + terms_of(body.author) if terms and body.author else terms
