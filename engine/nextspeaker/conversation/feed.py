"""The feed: the events at which a conversation starts, stops or goes on, without any text."""

from collections.abc import Sequence
from datetime import datetime
from enum import auto

from msgspec import Struct

from nextspeaker.conversation.events import Ended, Event, Paused, Resumed, Started, Waiting
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import OpenEnum

_IN_FEED = frozenset({Started, Waiting, Paused, Resumed, Ended})


class FeedChange(OpenEnum):
    """Each is the event of the same name, but for `DELETED`."""

    STARTED = auto()
    WAITING = auto()
    PAUSED = auto()
    RESUMED = auto()
    ENDED = auto()
    DELETED = auto()


class FeedItem(Struct, frozen=True, kw_only=True):
    """One change to one conversation. `seq` is its event, or for a deletion, the log's last."""

    cursor: str
    conversation_id: str
    seq: int
    graph: str
    labels: dict[str, str] = {}
    time: datetime
    change: FeedChange


def feed_events(events: Sequence[Event], state: State) -> list[Event]:
    """Those of one commit's events that the feed tells of. `state` is the state after them."""
    changes = [event for event in events if type(event.body) in _IN_FEED]
    if changes and (started := changes[0].started) and (copied := started.forked_after_seq):
        # A fork's past did not happen to it. But a wait that it took over is now its own.
        return [it for it in changes if not 1 < it.seq <= copied or it.body is state.waiting]
    return changes
