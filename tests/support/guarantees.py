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


def _turns_in(log):
    """A group's turn is its `joined`, and an interrupted turn is taken again."""
    bodies = (event.message or event.joined for event in log)
    taken = (it for it in bodies if it and it.turn and not getattr(it, "interrupted", False))
    return [it for it in taken if not getattr(it, "group", "")]


def _message_in(event):
    """A post may be stored before it is a message: in a queue, or as a member's reply."""
    return event.message or getattr(event.body, "message", None)


def ordered(record):
    return [stream for stream, seqs in record.seqs() if seqs != sorted(seqs)]


def unique(record):
    """No event is sent twice on a stream, and no turn or post is stored twice."""
    found = [stream for stream, seqs in record.seqs() if len(seqs) != len(set(seqs))]
    for log in record.logs.values():
        whole = [event.message for event in log if event.message and not event.message.interrupted]
        turns, texts = [it.turn for it in _turns_in(log)], [it.text for it in whole]
        replies = [(it.turn, it.speaker) for it in whole if it.group]
        found += [log] * any(len(it) != len(set(it)) for it in (turns, texts, replies))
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
    said = {key: it.text for key, event in stored.items() if (it := _message_in(event))}
    seen = [event for stream in record.streams for event in stream.events]
    return [
        *(name for name in record.created if (name, 1) not in stored),
        *(post for post in record.posts if said.get((post.conversation, post.seq)) != post.text),
        *(event for event in seen if stored.get((event.conversation_id, event.seq)) != event),
    ]


def every_handoff_an_edge(record):
    found = []
    for log in record.logs.values():
        path = [turn.speaker for turn in _turns_in(log)]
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
