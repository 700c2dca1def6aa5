"""One watcher's stream: in order, with no gap and no repeat, from any cursor."""

from collections.abc import AsyncIterator

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Delta, Event
from nextspeaker.conversation.phases import Answered
from nextspeaker.conversation.state import State, Status
from nextspeaker.runtime.watch_queue import WatchQueue
from nextspeaker.stores import Store
from nextspeaker.stores.reading import log_of
from nextspeaker.stores.records import not_found


async def stream(
    store: Store, queue: WatchQueue, head: State, cursor: int, *, follow: bool
) -> AsyncIterator[Event]:
    """Open `queue` before loading `head`, or a commit between the two would be missed."""
    address, first = head.address, queue.peek()
    # The commit that started a run is at hand, and reading it back would delay the first token.
    if isinstance(first, Decision) and first.state is head and first.before.last_seq == cursor:
        cursor = head.last_seq
        for event in first.events:
            yield event
    while True:
        if cursor < head.last_seq:
            async for event in log_of(store, head, cursor):
                yield event
            cursor = head.last_seq
        if head.status is Status.ENDED or (head.status is not Status.RUNNING and not follow):
            return

        match await queue.take():
            case Decision() as decision if decision.state.last_seq > cursor:
                head = decision.state
                if decision.before.last_seq == cursor:
                    cursor = head.last_seq
                    for event in decision.events:
                        yield event
            case Event() as event if event.delta and _is_unfinished(head, event.delta):
                yield event
            case None:
                latest = await store.load(address)
                if latest is None or latest.create_time != head.create_time:
                    raise not_found(address)
                head = latest


def _is_unfinished(head: State, delta: Delta) -> bool:
    """A delta from another replica may be ahead of the log as it is known here, or behind it."""
    if delta.turn == head.turns + 1:
        return not isinstance(head.voice(delta.speaker).phase, Answered)
    return delta.turn > head.turns
