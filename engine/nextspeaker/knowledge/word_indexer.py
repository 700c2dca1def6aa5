"""Moving stored messages from the backlog into the index of words."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence

from nextspeaker.conversation.events import Message, Started
from nextspeaker.conversation.family import root_id
from nextspeaker.conversation.state import Address
from nextspeaker.search.index import Index, Messages, NewMessage, Unindexed, listeners
from nextspeaker.search.terms import as_stored, terms_of

# The names of all who take part in a conversation, or None if it cannot be read.
RosterOf = Callable[[Address], Awaitable[Sequence[str] | None]]

_RETRY_SECONDS = 0.01


class WordIndexer:
    def __init__(self, index: Index, roster_of: RosterOf) -> None:
        self._index = index
        self._roster_of = roster_of

    async def catch_up(self, scope: Messages) -> None:
        """Returns when all of the scope that was stored before this call is indexed."""
        while (backlog := await self._index.backlog(scope)).events:
            addresses = {Address(it.tenant, it.conversation_id) for it in backlog.events}
            rosters = {it: await self._roster_of(it) for it in addresses if root_id(it.id) != it.id}
            if not (entries := await asyncio.to_thread(_entries, backlog.events, rosters)):
                return
            if await self._index.add_messages(entries) < len(entries):
                await asyncio.sleep(_RETRY_SECONDS)  # another indexer has the rest, or had
            elif backlog.is_all:
                return


def _entries(
    events: Sequence[Unindexed], rosters: Mapping[Address, Sequence[str] | None]
) -> list[NewMessage]:
    """What is public in a child is heard only by its own speakers, and not by its parent's."""
    entries = []
    for conversation, tenant, conversation_id, seq, body in events:
        if (heard_by := rosters.get(Address(tenant, conversation_id), ())) is None:
            continue
        terms = terms_of(body.task) if isinstance(body, Started) else []
        if isinstance(body, Message) and (terms := terms_of(body.text)):
            terms += terms_of(body.author) if body.author else []
            heard_by = (body.speaker, *body.audience) if body.audience else heard_by
        audience = listeners(heard_by) if heard_by else None
        entries.append(NewMessage(conversation, seq, audience, as_stored(terms), len(terms)))
    return entries
