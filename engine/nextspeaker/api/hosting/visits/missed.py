"""What was said while a visitor had no request open, such as after someone else's approval."""

from nextspeaker.api.hosting.visits.listener import Listener
from nextspeaker.api.hosting.visits.values import Receipt, Said
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import State
from nextspeaker.stores import Store
from nextspeaker.stores.reading import log_of
from nextspeaker.stores.records import EventQuery

_MOST_NOTES_IN_A_ROW = 20


async def missed(visitor: Visitor, receipt: Receipt) -> list[Said]:
    """Others' messages from where the previous answer stopped, up to this utterance.

    An answer that stopped at a pause was an error, so all of it counts as missed.
    """
    if not receipt.previous_seq:
        return []
    store, head, found = visitor.engine._runtime.store, await visitor.load(), list[Said]()
    log = log_of(store, head, receipt.previous_seq - 1)
    previous = await anext(log)
    listener = Listener(visitor, await visitor.viewpoint_in(head), since=previous.time)
    has_stopped = _is_stop(previous) or await _set_nothing_going(store, head, previous)
    async for stored in log:
        if stored.seq >= receipt.seq:
            break
        if event := await listener.heard(stored):
            async for said in listener.messages_at(event):
                if not said.is_own:
                    found.append(said)
                elif not said.message.queued_posts:
                    found.clear()  # they posted by another way, and will have read by it too
        if not has_stopped and (has_stopped := _is_stop(stored)) and stored.waiting:
            found.clear()
    return found if has_stopped else []


async def _set_nothing_going(store: Store, head: State, post: Event) -> bool:
    if not _is_note(post):
        return False
    query = EventQuery(before_seq=post.seq, limit=_MOST_NOTES_IN_A_ROW)
    earlier = (it for it in await store.read(head.address, query) if not _is_note(it))
    return (last := next(earlier, None)) is None or _is_stop(last)


def _is_stop(event: Event) -> bool:
    """A group says whom it waits for while its other members still speak."""
    return bool(event.paused or (event.waiting and not event.waiting.speakers))


def _is_note(event: Event) -> bool:
    return bool(event.post_queued or (event.message and not event.message.turn))
