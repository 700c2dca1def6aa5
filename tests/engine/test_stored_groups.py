"""What a store keeps of groups and queued posts beside the log: timers, authors and the feed."""

import asyncio
from datetime import timedelta

import psycopg
import pytest

from nextspeaker import Engine
from nextspeaker.runtime.clock import now
from nextspeaker.stores import open_store
from nextspeaker.stores.coordination import Ownership
from support.conversations import bodies, collect, first, graph_of, human, play, settle, until
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.stores import on_postgres, query, tables_with_rows, with_each_store

WAITS = graph_of({"me": human()}, name="waits")
THINKS = graph_of({"thinker": {}}, name="thinks")
TEAMS = graph_of({"board": group("x", "y", "z"), "x": WAITS, "y": WAITS, "z": WAITS})
FAMILY = ["c", "c/1.2", "c/1.3", "c/1.4"]
IDS = "SELECT id FROM conversations ORDER BY id"


def stored(store):
    """Its status, and whether it has a timer."""
    sql = "SELECT status, due_time IS NOT NULL FROM conversations WHERE id = 'c'"
    return query(store, sql)[0]


@with_each_store
async def test_status_and_timer_follow_a_group_that_runs_only_through_its_child(
    engine, model, store
):
    model.will(says(gate := Gate(), "Done."))
    speakers = {"team": THINKS, "ann": human(timeout="1h"), "bob": human()}
    await engine.create(graph_of({"board": group(*speakers), **speakers}), conversation_id="c")
    await gate.reached.wait()
    assert stored(store) == ("running", True)
    await engine.post("c", "Yes.", speaker="ann")
    assert stored(store) == ("running", False)
    gate.open()
    await settle(engine)
    assert stored(store) == ("waiting", False)
    await engine.pause("c")
    assert stored(store) == ("paused", False)


@with_each_store
async def test_a_timer_that_was_taken_and_not_acted_on_falls_due_again(engine, model, store):
    model.will(says(gate := Gate()))
    speakers = {"team": THINKS, "ann": human(timeout="1h")}
    await engine.create(graph_of({"board": group(*speakers), **speakers}), conversation_id="c")
    await gate.reached.wait()
    opened, server = await open_store(store), Ownership.of(drives=True, recovers=True)
    taken = [await opened.take_due(now() + timedelta(hours=it), server, 9) for it in (2, 2, 3)]
    await opened.close()
    assert [[it.id for it in states] for states in taken] == [["c"], [], ["c"]]


@with_each_store
@pytest.mark.parametrize("worker", [{}, THINKS], ids=["model", "graph"])
async def test_a_seat_times_out_while_another_member_works(engine, model, worker):
    model.will(says(Gate()))
    speakers = {"slow": worker, "ann": human(timeout="50ms")}
    await engine.create(graph_of({"board": group(*speakers), **speakers}), conversation_id="c")
    assert (await first(engine.watch("c"), "passed")).timed_out
    assert await engine.list_conversations(awaiting="ann") == []
    assert (await engine.get("c")).status == "running"


@with_each_store
async def test_an_approval_times_out_while_another_member_works(engine, model):
    model.will_as("slow", says(Gate()))
    model.will_as("payer", calls(("pay", {})), "Not paid.")
    graph = graph_of(
        {
            "board": group("slow", "payer", join="any"),
            "slow": {},
            "payer": {"tools": "pay"},
            "boss": human(timeout="50ms"),
        },
        tools={"pay": {"call": lambda: "paid", "approve": "boss"}},
    )
    await engine.create(graph, conversation_id="c")
    assert (await first(engine.watch("c"), "joined")).cancelled == ("slow",)


@with_each_store
async def test_a_person_is_a_participant_as_soon_as_their_reply_is_stored(engine, model):
    model.will(says(gate := Gate(), "Slow."))
    speakers = {"slow": {}, "quick": ["Quick."], "ann": human(), "bob": human()}
    await engine.create(graph_of({"board": group(*speakers), **speakers}), conversation_id="c")
    await first(engine.watch("c"), "member_replied")
    await engine.post("c", "Yes.", speaker="ann", author="Ada")
    assert [it.id for it in await engine.list_conversations(author="Ada")] == ["c"]
    assert await engine.list_messages("c", author="Ada") == []
    await engine.post("c", "No.", speaker="bob")
    gate.open()
    await first(engine.watch("c"), "joined")
    # Models follow in the listed order, however quick each was.
    participants = (await engine.get("c")).participants
    assert [it.speaker for it in participants] == ["ann", "bob", "slow", "quick"]
    assert [it.text for it in await engine.list_messages("c", author="Ada")] == ["Yes."]


@with_each_store
async def test_a_person_is_a_participant_as_soon_as_their_post_is_queued(engine, model, store):
    model.will(says(Gate()))
    await engine.create(graph_of({"bot": {}, "me": human(when_busy="queue")}), conversation_id="c")
    await engine.post("c", "Also this.", author="Ada")
    assert [it.id for it in await engine.list_conversations(author="Ada")] == ["c"]
    kinds = query(store, "SELECT kind FROM events ORDER BY seq")
    assert kinds == [("started",), ("post_queued",)]


@with_each_store
async def test_a_held_message_is_stored_with_its_text_once(engine, store):
    await play(engine, graph_of({"board": group("a", "me"), "a": ["OK. NEXT: me"], "me": human()}))
    ((body,),) = query(store, "SELECT body FROM events WHERE kind = 'member_replied'")
    assert str(body).count("OK.") == 1
    (replied,) = bodies(await settle(engine), "member_replied")
    assert (replied.message.text, replied.message.raw) == ("OK.", "OK. NEXT: me")


@with_each_store
async def test_the_feed_tells_of_each_wait_and_of_the_end_of_the_work(engine, model):
    model.will(says(gate := Gate(), "Done."))
    speakers = {"slow": {}, "ann": human(), "bob": human()}
    await engine.create(graph_of({"board": group(*speakers), **speakers}), conversation_id="c")
    await engine.post("c", "Yes.", speaker="ann")
    gate.open()
    events = await settle(engine)
    await engine.fork("c", events[-1].seq, fork_id="fork")
    told = [
        (it.conversation_id, it.change, it.change == "waiting" and events[it.seq - 1].body.speakers)
        for it in await collect(engine.watch_feed())
    ]
    assert told == [
        ("c", "started", False),
        ("c", "waiting", ("ann", "bob")),
        ("c", "waiting", ("bob",)),
        ("c", "waiting", ("bob",)),
        ("fork", "started", False),
        ("fork", "waiting", ("bob",)),
        ("fork", "paused", False),
    ]


@with_each_store
async def test_the_feed_tells_of_a_member_that_is_taken_over_a_second_time(engine, model):
    model.otherwise = lambda body: says(Gate())
    await engine.create(graph_of({"board": group("a", "b"), "a": {}, "b": {}}), conversation_id="c")
    await engine.take_over("c", "Ada", ["a"])
    await engine.hand_back("c")
    await engine.take_over("c", "Bo", ["a"])
    changes = [it.change for it in await collect(engine.watch_feed())]
    assert changes == ["started", "waiting", "waiting"]


@with_each_store
async def test_a_delete_takes_every_live_child_and_stops_their_calls(engine, model, store):
    gates = [Gate(), Gate()]
    model.will(*map(says, gates))
    speakers = {"x": THINKS, "y": THINKS, "z": WAITS, "ann": human(), "bob": human()}
    await engine.create(graph_of({"board": group(*speakers), **speakers}), conversation_id="c")
    await engine.post("c", "Yes.", speaker="ann", author="Ada")
    await until(lambda: len(query(store, IDS)) == 4)
    for gate in gates:
        await gate.reached.wait()
    await engine.delete("c")
    for gate in gates:
        await gate.abandoned.wait()
    assert tables_with_rows(store) == []
    items = await collect(engine.watch_feed())
    assert [it.conversation_id for it in items if it.change == "deleted"] == FAMILY


@with_each_store
async def test_retention_keeps_a_finished_member_until_its_parent_goes(store):
    async with Engine(store, config={"retention": "50ms"}, recover=True) as engine:
        done = graph_of({"a": ["Done."]}, name="done")
        speakers = {"x": done, "y": WAITS, "z": WAITS}
        await play(engine, graph_of({"board": group(*speakers), **speakers}))
        await engine.create(done, conversation_id="later")
        await until(lambda: ("later",) not in query(store, IDS))
        assert [name for (name,) in query(store, IDS)] == FAMILY
        await engine.cancel("c")
        await until(lambda: not query(store, IDS))


@on_postgres
async def test_a_change_to_several_children_does_not_deadlock_with_a_delete(engine, store):
    await play(engine, TEAMS)

    async def once_blocked(call, calls):
        task = asyncio.create_task(call)
        sql = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        await until(lambda: len(query(store, f"{sql} AND datname = current_database()")) == calls)
        return task

    # With the middle child held, each call takes the rows that it reaches before that one.
    with psycopg.connect(store) as db:
        db.execute("SELECT FROM nextspeaker.conversations WHERE id = 'c/1.3' FOR UPDATE")
        pausing = await once_blocked(engine.pause("c"), 1)
        deleting = await once_blocked(engine.delete("c"), 2)
    paused, _ = await asyncio.gather(pausing, deleting)
    assert (paused.status, query(store, IDS)) == ("paused", [])
