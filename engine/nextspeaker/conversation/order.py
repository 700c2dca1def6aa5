"""The order in which messages are read, which is not always that in which they were stored.

A post that arrives while a reply is being written is stored first. The reply never saw it, so
prompts and transcripts put the post after it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from nextspeaker.conversation.events import Event, Message


def was_unheard(seq: int, post: Message, reply: Message) -> bool:
    """Whether the message at `seq` is read after `reply`, although it was stored before it."""
    return not post.turn and 0 < reply.unheard_from <= seq


class ReadingOrder:
    """Holds each post back until it is known whether the next reply had heard it."""

    def __init__(self) -> None:
        self.held: list[Event] = []

    def add(self, event: Event) -> list[Event]:
        """Takes messages as they are stored, and gives those whose place is now certain."""
        if (message := event.message) is None or not message.turn:
            self.held.append(event)
            return []
        late = [it for it in self.held if it.message and was_unheard(it.seq, it.message, message)]
        heard, self.held = self.held[: len(self.held) - len(late)], late
        return [*heard, event]

    def release_through(self, seq: int) -> list[Event]:
        """For posts that the next reply is known to have heard."""
        count = bisect_right(self.held, seq, key=lambda event: event.seq)
        released, self.held[:count] = self.held[:count], []
        return released


def in_reading_order(events: Iterable[Event]) -> Iterator[Event]:
    """The messages among `events`."""
    order = ReadingOrder()
    for event in events:
        if event.message:
            yield from order.add(event)
    yield from order.held
