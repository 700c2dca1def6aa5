"""The guarantees, each checked by name on what clients recorded."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple


class Stream(NamedTuple):
    conversation: str
    after_seq: int
    events: list


class Post(NamedTuple):
    """One that a server acknowledged."""

    conversation: str
    seq: int
    text: str


@dataclass
class Record:
    edges: set
    streams: list = field(default_factory=list)
    posts: list = field(default_factory=list)
    created: list = field(default_factory=list)
    logs: dict = field(default_factory=dict)  # as read at the very end

    def seqs(self):
        return [(stream, [event.seq for event in stream.events]) for stream in self.streams]


def ordered(record):
    return [stream for stream, seqs in record.seqs() if seqs != sorted(seqs)]


def unique(record):
    """No event is sent twice on a stream, and no turn or post is stored twice."""
    found = [stream for stream, seqs in record.seqs() if len(seqs) != len(set(seqs))]
    for log in record.logs.values():
        messages = [event.message for event in log if event.message]
        turns, texts = [it.turn for it in messages if it.turn], [it.text for it in messages]
        found += [log] * (len(turns) != len(set(turns)) or len(texts) != len(set(texts)))
    return found


def gap_free(record):
    return [
        stream
        for stream, seqs in record.seqs()
        if any(later - earlier > 1 for earlier, later in pairwise(sorted(seqs)))
    ]


def resumable(record):
    return [stream for stream, seqs in record.seqs() if seqs and min(seqs) != stream.after_seq + 1]


def nothing_acknowledged_lost(record):
    """Nor anything published: a history that forked would differ from what someone saw."""
    stored = {(name, event.seq): event for name, log in record.logs.items() for event in log}
    said = {key: event.message.text for key, event in stored.items() if event.message}
    seen = [event for stream in record.streams for event in stream.events]
    return [
        *(name for name in record.created if (name, 1) not in stored),
        *(post for post in record.posts if said.get((post.conversation, post.seq)) != post.text),
        *(event for event in seen if stored.get((event.conversation_id, event.seq)) != event),
    ]


def every_handoff_an_edge(record):
    found = []
    for log in record.logs.values():
        path = [event.message.speaker for event in log if event.message and event.message.turn]
        handoffs = [(event.handoff.speaker, event.handoff.next) for event in log if event.handoff]
        found += {*pairwise(path), *handoffs} - record.edges
    return found


GUARANTEES = (
    ordered,
    unique,
    gap_free,
    resumable,
    nothing_acknowledged_lost,
    every_handoff_an_edge,
)


def violations(record):
    return {check.__name__: found for check in GUARANTEES if (found := check(record))}
