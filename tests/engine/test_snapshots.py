"""An older snapshot is folded again from the log, and a newer one is left alone."""

import hashlib
import json

import msgspec
import pytest

from nextspeaker import Engine, UnavailableError
from nextspeaker.conversation.events import Stored
from nextspeaker.conversation.state import State
from nextspeaker.stores import snapshots
from support.conversations import graph_of, human, models, play, settle, until, yaml_of
from support.model_server import Gate, says
from support.stores import is_postgres, on_both_stores, query

pytestmark = on_both_stores

ROOM = graph_of({"me": human(), "bot": lambda turn: f"Turn {turn.number}."})
NEWER = [
    lambda snapshot: snapshot | {"version": snapshots.SNAPSHOT_VERSION + 1},
    lambda snapshot: snapshot | {"state": snapshot["state"] | {"mood": "calm"}},
    lambda snapshot: snapshot | {"state": snapshot["state"] | {"phase": {"type": "Approving"}}},
]


def snapshot_of(store, name="c"):
    return json.loads(query(store, f"SELECT state FROM conversations WHERE id = '{name}'")[0][0])


def as_stored(store, value):
    text = f"'{json.dumps(value)}'"
    return text if is_postgres(store) else f"CAST({text} AS BLOB)"


def rewrite(store, change, name="c"):
    value = as_stored(store, change(snapshot_of(store, name)))
    query(store, f"UPDATE conversations SET state = {value} WHERE id = '{name}'")


def rows_of(store, name="c"):
    return query(store, f"SELECT state, last_seq, deaths FROM conversations WHERE id = '{name}'")


async def test_an_older_snapshot_is_not_believed_but_folded_again_and_kept(
    engine, store, monkeypatch
):
    await play(engine, ROOM)
    await engine.post("c", "Hi")
    await settle(engine)
    before, right = await engine.get("c"), snapshot_of(store)
    rewrite(store, lambda it: it | {"state": it["state"] | {"turns": 99, "gone": True}})
    monkeypatch.setattr(snapshots, "SNAPSHOT_VERSION", later := right["version"] + 1)
    assert await engine.get("c") == before
    assert snapshot_of(store) == right | {"version": later}
    assert (await engine.ask(ROOM, "Again", conversation_id="c")).text == "Turn 4."


@pytest.mark.parametrize("change", NEWER)
async def test_a_newer_conversation_is_refused_untouched_and_stops_no_other(engine, store, change):
    for name in "abcd":
        await play(engine, ROOM, conversation_id=name)
    rewrite(store, change)
    before = rows_of(store)
    for call in (engine.get, engine.cancel, engine.delete, lambda it: engine.post(it, "Hi")):
        with pytest.raises(UnavailableError, match="a newer nextspeaker") as raised:
            await call("c")
        assert raised.value.reason == "NEWER_FORMAT"
    assert rows_of(store) == before

    listed, token = [], ""
    for _ in range(4):
        page = await engine.list_conversations(page_size=1, page_token=token)
        listed, token = [*listed, *(it.id for it in page)], page.next_page_token
    assert (listed, token) == (["d", "b", "a"], "")


async def test_a_server_neither_drives_nor_times_out_a_newer_conversation(store):
    timed = graph_of({"me": human(timeout="1ms", on_timeout="END")})
    async with Engine(store, drive=False) as engine:
        for name in ("runs", "also runs"):
            await engine.create(graph_of({"a": ["x"]}), conversation_id=name)
        for name in ("waits", "also waits"):
            await engine.create(timed, conversation_id=name)
    for name in ("runs", "waits"):
        rewrite(store, NEWER[0], name)
    before = rows_of(store, "runs"), rows_of(store, "waits")
    async with Engine(store, recover=True) as engine:
        for name in ("also runs", "also waits"):
            assert (await settle(engine, name, follow=True))[-1].ended
    assert (rows_of(store, "runs"), rows_of(store, "waits")) == before


async def test_a_turn_is_dropped_if_a_newer_replica_has_written_meanwhile(engine, model, store):
    model.will(says(gate := Gate(), "Too late."))
    await engine.create(graph_of(models("a")), conversation_id="c")
    await gate.reached.wait()
    rewrite(store, NEWER[0])
    query(store, "UPDATE conversations SET last_seq = last_seq + 1")
    before = rows_of(store)
    gate.open()
    await until(lambda: not engine._runtime.hub.broadcasts)
    assert rows_of(store) == before


async def test_an_event_of_an_unknown_kind_is_never_skipped_in_a_copy(engine, store):
    await play(engine, ROOM)
    query(store, f"UPDATE events SET body = {as_stored(store, {'kind': 'new'})} WHERE seq = 2")
    with pytest.raises(UnavailableError, match="a newer nextspeaker wrote this event"):
        await engine.fork("c", 2)


def test_the_snapshot_version_is_raised_whenever_the_state_or_an_event_changes(store):
    def shape(schema):
        if isinstance(schema, dict):
            return {key: shape(it) for key, it in schema.items() if key != "description"}
        return schema

    text = json.dumps(shape(msgspec.json.schema(tuple[State, Stored])), sort_keys=True)
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    assert (snapshots.SNAPSHOT_VERSION, digest) == (2, "16b9c9eecbd4")


async def test_a_newer_graph_is_refused_and_left_out_of_lists(store):
    async with Engine(store) as engine:
        for name in ("known", "newer"):
            newer = await engine.put_graph(yaml_of({"me": human()}, name=name))
            await play(engine, name, conversation_id=name)
    plan = as_stored(store, {"moods": {}})
    query(store, f"UPDATE graph_versions SET plan = {plan} WHERE version = '{newer.version}'")
    async with Engine(store) as engine:
        assert [it.name for it in await engine.list_graphs()] == ["known"]
        assert [it.id for it in await engine.list_conversations()] == ["known"]
        with pytest.raises(UnavailableError, match="a newer nextspeaker wrote this graph"):
            await engine.post("newer", "Hi")
