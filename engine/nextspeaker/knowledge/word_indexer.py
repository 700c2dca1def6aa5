"""Moving stored messages from the backlog into the index of words.

A message is indexed with the listeners of its own time. A change of graph is in the backlog too,
and puts the listeners of all that came before it into the new version's names.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from nextspeaker.base.off_loop import INDEX
from nextspeaker.conversation.events import GraphChanged, Message, Started
from nextspeaker.conversation.state import Address
from nextspeaker.search.hearing import Room
from nextspeaker.search.index import Index, Messages, NewMessage, Unindexed
from nextspeaker.search.terms import as_stored, terms_of

# As of a seq. None if the conversation is gone, or is a newer version's.
FindRoom = Callable[[Address, int], Awaitable[Room | None]]

_RETRY_SECONDS = 0.01
_ROOMS_KEPT = 4096


class WordIndexer:
    def __init__(self, index: Index, find_room: FindRoom) -> None:
        self._index = index
        self._find_room = find_room
        self._rooms: OrderedDict[tuple[int, int], Room] = OrderedDict()  # by key and `changed_at`

    async def catch_up(self, scope: Messages) -> None:
        """Returns when all of the scope that was stored before this call is indexed."""
        while (backlog := await self._index.backlog(scope)).events:
            placed = [(it, room) for it in backlog.events if (room := await self._room_of(it))]
            if not placed:
                return
            entries = await INDEX.run(_entries, placed)
            taken = await self._index.add_messages(entries)
            changes = [it for it in placed if isinstance(it[0].body, GraphChanged)]
            for change, room in sorted(changes, key=lambda it: it[0].seq):
                taken += await self._follow(change, room, scope)
            if taken < len(placed):
                await asyncio.sleep(_RETRY_SECONDS)  # another indexer has the rest, or had
            elif backlog.is_all:
                return

    async def _follow(self, change: Unindexed, room: Room, scope: Messages) -> bool:
        """Whether this call took the change from the backlog. All earlier events go first."""
        assert isinstance(change.body, GraphChanged)
        if (old := await self._index.listeners_before(change.conversation, change.seq)) is None:
            if not scope.conversation_id:  # they may lie beyond every page that holds the change
                await self.catch_up(
                    Messages(tenant=change.tenant, conversation_id=change.conversation_id)
                )
            return False
        new = {heard_by: room.after(change.body, heard_by) for heard_by in old}
        return await self._index.replace_listeners(change.conversation, change.seq, new)

    async def _room_of(self, event: Unindexed) -> Room | None:
        address = Address(event.tenant, event.conversation_id)
        key = event.conversation, event.changed_at
        if room := self._rooms.pop(key, None) or await self._find_room(address, event.seq):
            self._rooms[key] = room
            if len(self._rooms) > _ROOMS_KEPT:
                self._rooms.popitem(last=False)
        return room


def _entries(placed: list[tuple[Unindexed, Room]]) -> list[NewMessage]:
    entries, everyone = [], dict[tuple[int, int], str]()
    for (conversation, _, _, seq, body, changed_at), room in placed:
        if isinstance(body, GraphChanged):
            continue
        if (conversation, changed_at) not in everyone:
            everyone[conversation, changed_at] = room.everyone()
        heard_by = everyone[conversation, changed_at]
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
