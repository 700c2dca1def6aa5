"""Guarantees about what follows the logs: the feed, webhooks, the index and erasure."""

from collections import defaultdict
from itertools import zip_longest

from support.guarantees.record import COMMON_WORD

_CHANGES = {"started", "waiting", "paused", "resumed", "ended"}


def feed_has_every_change(record):
    """Once and in order, and the same for a reader who came back after every fault."""
    for cursor, (change, followed) in enumerate(zip_longest(record.feed, record.followed), 1):
        if change != followed or change.cursor != cursor:
            yield cursor, change, followed
            break  # all that follow are likely to be off by one
    feed = _by_conversation(record.feed)
    for name in feed.keys() | record.logs.keys():
        log, told = record.logs.get(name, []), [(it.seq, it.kind) for it in feed[name]]
        if name in record.erased:
            told = [(seq, kind) for seq, kind in told if seq <= len(log) and kind != "deleted"]
        if told != [(event.seq, event.kind) for event in log if event.kind in _CHANGES]:
            yield name, told


def webhooks_get_every_change(record):
    """At least once, and each conversation's first copies in order."""
    feed, sent = _by_conversation(record.feed), _by_conversation(dict.fromkeys(record.webhooks))
    return ((name, sent[name]) for name in feed.keys() | sent.keys() if sent[name] != feed[name])


def search_finds_every_message(record):
    """Each once, as soon as it has been seen."""
    for search in record.searches:
        log = record.logs[search.conversation][: search.through_seq]
        stored = [it.seq for it in log if it.message and COMMON_WORD in it.message.text]
        if sorted(seq for seq in search.found if seq <= search.through_seq) != stored:
            yield search, stored


def erased_stays_erased(record):
    """No call finds it, the store does not hold its words, and the feed ends with its deletion."""
    yield from (trace for trace in record.traces if trace[0] in record.erased)
    feed = _by_conversation(record.feed)
    for name in record.erased:
        if [it for it in feed[name] if it.kind == "deleted"] != (feed[name][-1:] or None):
            yield name, feed[name]


def _by_conversation(changes):
    grouped = defaultdict(list)
    for change in changes:
        grouped[change.conversation].append(change)
    return grouped
