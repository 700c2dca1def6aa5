"""Guarantees about logs, and the streams that show them."""

from collections import Counter
from itertools import pairwise

from support.guarantees.record import marks_in
from support.guarantees.turns import turn_in


def ordered(record):
    return (stream for stream, seqs in _seqs(record) if seqs != sorted(seqs))


def unique(record):
    """No event is sent twice on a stream, and no turn, post or reply is stored twice."""
    yield from (stream for stream, seqs in _seqs(record) if len(seqs) != len(set(seqs)))
    for name, log in record.logs.items():
        stored = Counter(f"turn {turn.turn}" for turn in map(turn_in, log) if turn)
        stored.update(mark for it in log if it.message for mark in marks_in(it.message.text))
        yield from ((name, what) for what, times in stored.items() if times > 1)


def gap_free(record):
    for stream, seqs in _seqs(record):
        if any(later - earlier > 1 for earlier, later in pairwise(sorted(seqs))):
            yield stream


def resumable(record):
    return (stream for stream, seqs in _seqs(record) if seqs and min(seqs) != stream.after_seq + 1)


def nothing_acknowledged_lost(record):
    """Nor anything published: a history that forked would differ from what someone saw."""
    stored = {(event.conversation_id, event.seq): event for event in record.events()}
    for stream in record.streams:
        yield from (it for it in stream.events if stored.get((it.conversation_id, it.seq)) != it)
    since = {(name, _fact_in(event)): seq for (name, seq), event in reversed(stored.items())}
    for ack in record.acks:
        was_erased_unread = ack.conversation in record.erased and ack[:2] not in stored
        if since.get((ack.conversation, ack.fact), ack.seq + 1) > ack.seq and not was_erased_unread:
            yield ack


def everything_finishes(record):
    """Once the faults stop, with no help but a resume after a pause."""
    for name, log in record.logs.items():
        ended = log[-1].ended if log else None
        if name not in record.erased and not (ended and ended.reason == "max_turns"):
            yield name, log[-1:]


def errors_are_clear(record):
    """A fault reaches a caller as UNAVAILABLE, and a server neither crashes nor logs a bug."""
    return record.errors


def _seqs(record):
    return ((stream, [event.seq for event in stream.events]) for stream in record.streams)


def _fact_in(event):
    """A post may be stored before it is a message: in a queue, or as a member's reply."""
    if message := event.message or getattr(event.body, "message", None):
        return message.text
    if decided := event.approval_decided:
        return f"{decided.approval_id} {decided.approved}"
    if event.taken_over:
        return event.taken_over.author
    return getattr(event.body, "graph_version", None)
