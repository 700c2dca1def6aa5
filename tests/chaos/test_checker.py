"""The checker catches a planted violation of each guarantee, and blames the right one."""

import pytest
from msgspec.structs import replace

from support.conversations import graph_of, play
from support.guarantees import Post, Record, Stream, violations


def reworded(event, **changes):
    return replace(event, body=replace(event.body, **changes))


def watch(events, after_seq=0):
    return lambda record, log: record.streams.append(Stream("c", after_seq, events(log)))


PLANTED = [
    ("ordered", watch(lambda log: [log[0], log[2], log[1]])),
    ("unique", watch(lambda log: [log[0], log[1], log[1]])),
    ("unique", lambda record, log: record.logs.update(d=[log[1], log[3], log[1]])),
    ("gap_free", watch(lambda log: [log[0], log[2]])),
    ("resumable", watch(lambda log: log[3:], after_seq=2)),
    ("nothing_acknowledged_lost", lambda record, log: record.posts.append(Post("c", 2, "Other"))),
    ("nothing_acknowledged_lost", lambda record, log: record.created.append("d")),
    ("nothing_acknowledged_lost", watch(lambda log: [log[0], reworded(log[1], text="Forked")])),
    (
        "every_handoff_an_edge",
        lambda record, log: record.logs.update(d=[reworded(log[2], next="a")]),
    ),
]


@pytest.mark.parametrize(("guarantee", "plant"), PLANTED)
async def test_a_planted_violation_is_caught(engine, guarantee, plant):
    log = await play(engine, graph_of({"a": ["One."], "b": ["Two. TERMINATE"]}), skip_deltas=True)
    streams = [Stream("c", 0, log), Stream("c", 2, log[2:])]
    record = Record({("a", "b"), ("b", "a")}, streams, [Post("c", 2, "One.")], ["c"], {"c": log})
    assert violations(record) == {}
    plant(record, log)
    assert list(violations(record)) == [guarantee]
