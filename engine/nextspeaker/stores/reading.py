"""Reads that are the same on every store."""

from collections.abc import AsyncIterator

from nextspeaker.conversation.child_ids import root_id
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.records import WHOLE_FILE, EventQuery, no_attachment, not_found


async def state_of(store: Store, address: Address) -> State:
    if (state := await store.load(address)) is None:
        raise not_found(address)
    return state


async def log_of(store: Store, head: State, after_seq: int = 0) -> AsyncIterator[Event]:
    """The events up to `head`, and no later ones."""
    while after_seq < head.last_seq:
        query = EventQuery(after_seq=after_seq, limit=min(head.last_seq - after_seq, 500))
        if not (events := await store.read(head.address, query)):
            raise not_found(head.address)
        for event in events:
            yield event
        after_seq = events[-1].seq


async def data_of(
    store: Store, address: Address, attachment_id: str, start: int = 0, most: int = WHOLE_FILE
) -> bytes:
    """Whoever calls this has seen the attachment in that conversation's log."""
    owner = Address(address.tenant, root_id(address.id))
    if (data := await store.file(owner, attachment_id, start, most)) is None:
        raise no_attachment(attachment_id)
    return data
