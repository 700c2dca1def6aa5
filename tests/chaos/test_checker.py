"""The checker catches a planted violation of each guarantee, and blames the right one."""

import pytest
from msgspec.structs import replace

from support.conversations import first, graph_of, human, play, settle
from support.group_graphs import group
from support.guarantees import Post, Record, Stream, violations
from support.model_server import Gate, says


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


async def test_a_group_is_one_turn_and_an_interrupted_reply_is_none(engine, model):
    model.will(says("Let me", Gate()), "One.")
    speakers = {"lead": {}, "both": group("a", "b"), "a": ["Two."], "b": ["Three."]}
    speakers |= {"polite": human(when_busy="queue"), "rude": human(when_busy="interrupt")}
    edges = {"lead": "both", "both": "polite", "polite": "rude"}
    await engine.create(graph_of(speakers, transitions=edges), conversation_id="c")
    await first(engine.watch("c"), "delta")
    posts = [Post("c", await engine.post("c", it, speaker=it), it) for it in ("polite", "rude")]
    log = await settle(engine)
    record = Record(set(edges.items()), posts=posts, logs={"c": log})
    assert violations(record) == {}
    reply = next(event for event in log if event.message and event.message.group)
    record.logs["d"] = [reply, reworded(reply, text="Said again.")]
    assert list(violations(record)) == ["unique"]
