"""What every store must do."""

import asyncio
from datetime import UTC, datetime

import pytest

from nextspeaker import Engine, Message, Started
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address, blank_state
from nextspeaker.stores import open_store
from nextspeaker.stores.records import Change, ConflictError, ConversationQuery, EventQuery
from support.conversations import (
    first,
    graph_of,
    human,
    models,
    outline,
    play,
    settle,
    until,
)
from support.model_server import Gate, says
from support.stores import is_postgres, on_both_stores, query, tables_with_rows

pytestmark = on_both_stores

NOW = datetime(2030, 1, 1, 0, 0, 0, 123456, tzinfo=UTC)
PLAN = plan_of(graph_of(models("a", "b")))


@pytest.fixture
async def db(store):
    yield (opened := await open_store(store))
    await opened.close()


def begin(name, tenant="t"):
    decision = Decision(PLAN, blank_state(Address(tenant, name), NOW), NOW)
    decision.add(Started(graph="g", graph_version="v", speaker="a"))
    return Change(decision.events, decision.state)


def say(before, *texts, speaker="a", author=""):
    decision = Decision(PLAN, before.state, NOW)
    for text in texts:
        decision.add(Message(speaker=speaker, author=author, text=text))
    return Change(decision.events, decision.state)


async def test_what_goes_in_comes_out(db):
    start = begin("c'; --%s")
    said = say(start, "nul\0 'quote' %s \\u0000 🧠", author="O'Neil, {x}")
    await db.append([start, said])
    assert await db.read(said.state.address, EventQuery()) == [*start.events, *said.events]
    assert await db.load(said.state.address) == said.state
    assert [it.author for it in await db.participants(said.state.address)] == ["O'Neil, {x}"]


async def test_of_writers_that_race_exactly_one_wins(db):
    await db.append([start := begin("c")])
    for changes in ([say(start, str(n)) for n in range(20)], [begin("d")] * 20):
        outcomes = await asyncio.gather(
            *(db.append([it]) for it in changes), return_exceptions=True
        )
        assert sorted(type(it).__name__ for it in outcomes) == ["ConflictError"] * 19 + ["NoneType"]


async def test_changes_are_stored_together_or_not_at_all(db):
    await db.append([begin("taken")])
    with pytest.raises(ConflictError):
        await db.append([new := begin("new"), begin("taken")])
    assert await db.load(new.state.address) is None


async def test_reading_forward_backward_filtered_and_in_bounded_pages(db):
    start = begin("c")
    small = say(start, "1", "2", "3", speaker="b", author="Ada")
    await db.append([start, small, say(small, *["x" * 600_000] * 3)])

    async def seqs(**keys):
        return [event.seq for event in await db.read(start.state.address, EventQuery(**keys))]

    assert await seqs(after_seq=1, limit=2) == [2, 3]
    assert await seqs(before_seq=4) == [3, 2, 1]
    assert await seqs(author="Ada", after_seq=2) == await seqs(speaker="b", after_seq=2) == [3, 4]
    assert (await seqs(), await seqs(after_seq=5), await seqs(before_seq=8)) == (
        [1, 2, 3, 4, 5],
        [6],
        [7],
    )


async def test_tenants_are_apart(db):
    await db.append([mine := begin("c"), theirs := begin("c", tenant="other")])
    assert await db.delete(mine.state.address, NOW) == [mine.state.address]
    assert await db.list_conversations("t", ConversationQuery(limit=9)) == []
    assert await db.load(theirs.state.address) == theirs.state


async def test_an_event_is_stored_before_it_is_published(engine, store):
    async for event in engine.run(graph_of({"a": ["x"], "b": ["y"]}), skip_deltas=True):
        assert query(store, f"SELECT kind FROM events WHERE seq = {event.seq}") == [(event.kind,)]


async def test_an_embedded_engine_drives_only_what_it_starts_or_resumes(model, store):
    model.will(says("Half", Gate()), "Whole.")
    async with Engine(store) as engine:
        await first(engine.run(graph_of(models("a")), conversation_id="c"), "delta")
    async with Engine(store) as engine:
        await play(engine, graph_of({"a": ["x"]}), conversation_id="other")
        assert len(model.requests) == 1
        await engine.resume("c")
        assert outline(await settle(engine)) == ["a: Whole.", "ended (completed)"]


async def test_the_owner_notices_another_processs_command(engine, model, store):
    model.will(says(gate := Gate()))
    await engine.create(graph_of(models("a")), conversation_id="c")
    await gate.reached.wait()
    async with Engine(store, drive=False) as other:
        await other.cancel("c")
    await gate.abandoned.wait()
    assert outline(await settle(engine)) == ["ended (cancelled)"]


FAMILY = graph_of({"a": ["x"], "team": graph_of({"me": human()})}, transitions={"a": "team"})


async def test_deleting_removes_every_row(engine, store):
    await play(engine, FAMILY, request_id="once")
    await engine.post("c", "Hi", keep_floor=True, request_id="twice")
    await engine.delete("c")
    assert tables_with_rows(store) == []


async def test_retention_removes_what_ended_long_enough_ago_and_nothing_else(store):
    async with Engine(store, config={"retention": "50ms"}, recover=True) as engine:
        await play(engine, FAMILY, conversation_id="waits")
        await play(engine, FAMILY)
        await engine.post("c", "Bye")
        await until(lambda: len(query(store, "SELECT 1 FROM conversations")) == 2)
        assert {it.id for it in await engine.list_conversations()} == {"waits", "waits/2"}
        await engine.cancel("waits")
        await until(lambda: not tables_with_rows(store))


async def test_size_grows_in_step_with_the_turns(engine, store):
    async def size_after(turns):
        talker = ["word " * 200]
        graph = graph_of({"a": talker, "b": talker}, limits={"max_turns": turns})
        await play(engine, graph, conversation_id=str(turns), skip_deltas=True)
        await engine.search_messages("word")  # or the size would depend on how far indexing has got
        if is_postgres(store):
            return query(store, "SELECT pg_total_relation_size('events')")[0][0]
        return query(
            store, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )[0][0]

    # The first run pays for what a table costs only once, such as its map of free space.
    base, thousand, three_thousand = [await size_after(turns) for turns in (200, 1000, 2000)]
    assert (three_thousand - thousand) / (thousand - base) == pytest.approx(2, abs=0.15)
    assert query(store, "SELECT max(length(state)) FROM conversations")[0][0] < 1000
