"""The feed: what is in it, and that a cursor misses nothing."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from nextspeaker import (
    Engine,
    FeedChange,
    FeedItem,
    InvalidInputError,
    OutOfRangeError,
    UnavailableError,
)
from nextspeaker.stores import open_store
from support.conversations import collect, graph_of, human, play, settle, until
from support.stores import on_postgres, query, with_each_store

DESK = graph_of({"me": human(), "bot": ["Bye. TERMINATE"]}, name="desk")
SOLO = graph_of({"bot": ["TERMINATE"]}, name="solo")


def told(items):
    return [f"{item.conversation_id} {item.change}" for item in items]


async def feed(engine, *args, **options):
    return await collect(engine.watch_feed(*args, **options))


async def drop_before(store, time):
    opened = await open_store(store)
    await opened.feed.drop_before(time)
    await opened.close()


@with_each_store
async def test_each_change_is_one_item_that_points_at_its_event(engine):
    await play(engine, DESK, labels={"customer": "42"})
    await engine.pause("c")
    await engine.resume("c")
    await engine.post("c", "A note", keep_floor=True)
    await engine.post("c", "Hello")
    events = [it for it in await settle(engine) if it.kind in list(FeedChange)]
    items = await feed(engine)
    assert [it.change for it in items] == ["started", "waiting", "paused", "resumed", "ended"]
    assert items == [
        FeedItem(
            cursor=item.cursor,
            conversation_id="c",
            seq=event.seq,
            graph="desk",
            labels={"customer": "42"},
            time=event.time,
            change=event.kind,
        )
        for item, event in zip(items, events, strict=True)
    ]
    for place, item in enumerate(items, 1):
        assert await feed(engine, item.cursor) == items[place:]


@with_each_store
async def test_a_refused_or_repeated_call_adds_nothing(engine):
    for _ in range(2):
        await engine.create(DESK, conversation_id="c", request_id="once")
        await engine.pause("c")
    assert told(await feed(engine)) == ["c started", "c waiting", "c paused"]


@with_each_store
async def test_a_fork_does_not_repeat_its_sources_past(engine):
    await play(engine, graph_of({"me": human(), "bot": ["Yes?"]}))
    await engine.post("c", "Hello")
    last = (await settle(engine))[-1]
    cursor = (await feed(engine))[-1].cursor
    fork = await engine.fork("c", after_seq=last.seq)
    assert [(it.conversation_id, it.change, it.seq) for it in await feed(engine, cursor)] == [
        (fork.id, "started", 1),
        (fork.id, "waiting", last.seq),
        (fork.id, "paused", last.seq + 1),
    ]


@with_each_store
async def test_a_child_is_a_conversation_too_and_is_deleted_with_its_parent(engine):
    await play(engine, graph_of({"team": DESK}), labels={"customer": "42"})
    items = await feed(engine, labels={"customer": "42"})
    assert told(items) == ["c started", "c/1 started", "c/1 waiting", "c waiting"]
    await engine.delete("c")
    deletions = await feed(engine, items[-1].cursor)
    assert told(deletions) == ["c deleted", "c/1 deleted"]
    assert [(it.graph, it.seq) for it in deletions] == [("test", items[3].seq), ("desk", 2)]


@with_each_store
@pytest.mark.parametrize("is_read_first", [False, True])
async def test_erasing_blanks_the_labels_of_its_conversations_alone(engine, is_read_first):
    for name, who in {"c": "ada", "c2": "bob"}.items():
        await play(engine, graph_of({"team": SOLO}), conversation_id=name, labels={"who": who})
        await engine.create(DESK, conversation_id=f"{name}-open", labels={"who": who})
    if is_read_first:
        await feed(engine)
    await engine.erase_conversations({"who": "ada"})
    labels = {(it.conversation_id, it.labels.get("who")) for it in await feed(engine)}
    assert labels == {
        *(("c", None), ("c/1", None), ("c-open", None)),
        *(("c2", "bob"), ("c2/1", "bob"), ("c2-open", "bob")),
    }


@with_each_store
async def test_filters_and_tenants(engine):
    await play(engine, DESK, conversation_id="a", labels={"x": "1", "y": "é\"'"})
    await play(engine.for_tenant("other"), DESK, conversation_id="z", labels={"x": "1"})
    await play(engine, SOLO, conversation_id="b", labels={"x": "1"})

    async def ids(source, **filters):
        return "".join(it.conversation_id for it in await feed(source, **filters))

    assert await ids(engine) == await ids(engine, labels={"x": "1"}) == "aabb"
    assert await ids(engine, labels={"x": "1", "y": "é\"'"}) == "aa"
    assert await ids(engine, graph="solo") == "bb"
    assert await ids(engine, graph="solo", labels={"x": "2"}) == ""
    assert await ids(engine.for_tenant("other")) == "zz"
    assert await ids(engine.for_tenant("new")) == ""


@with_each_store
async def test_a_long_feed_comes_whole(engine):
    names = [f"c{number}" for number in range(300)]
    await asyncio.gather(*(engine.create(DESK, conversation_id=it) for it in names))
    expected = [f"{name} {change}" for name in names for change in ("started", "waiting")]
    assert sorted(told(await feed(engine))) == sorted(expected)


@with_each_store
async def test_followers_hear_this_engine_and_others_until_it_stops(store):
    async with Engine(store) as engine, Engine(store) as other:
        streams = [engine.watch_feed(follow=True) for _ in range(3)]
        for writer, name in [(engine, "own"), (other, "foreign")]:
            waiting = asyncio.gather(*map(anext, streams))
            await play(writer, DESK, conversation_id=name)
            assert told(await waiting) == [f"{name} started"] * 3
            assert told([await anext(it) for it in streams]) == [f"{name} waiting"] * 3
        waiting = asyncio.gather(*map(anext, streams), return_exceptions=True)
        await other.delete("own")
        assert told(await waiting) == ["own deleted"] * 3
        waiting = asyncio.gather(*map(anext, streams), return_exceptions=True)
    assert [type(it) for it in await waiting] == [UnavailableError] * 3


@with_each_store
async def test_a_cursor_is_out_of_range_only_if_something_after_it_is_gone(engine, store):
    await play(engine, DESK, conversation_id="old")
    await play(engine, DESK, conversation_id="new")
    first, second, *kept = await feed(engine)
    await drop_before(store, kept[0].time)
    assert await feed(engine) == await feed(engine, second.cursor) == kept
    for follow in (False, True):
        with pytest.raises(OutOfRangeError, match="older than feed_retention"):
            await feed(engine, first.cursor, follow=follow)

    await drop_before(store, datetime.now(UTC) + timedelta(days=1))
    assert await feed(engine) == await feed(engine, kept[-1].cursor) == []
    with pytest.raises(OutOfRangeError, match="older than feed_retention"):
        await feed(engine, kept[0].cursor)
    async with aclosing(engine.watch_feed(follow=True)) as following:
        waiting = asyncio.ensure_future(anext(following))
        await engine.cancel("old")
        assert told([await waiting]) == told(await feed(engine, kept[-1].cursor)) == ["old ended"]


@with_each_store
async def test_an_engine_trims_the_feed_as_its_config_says(store):
    async with Engine(store, config={"feed_retention": "50ms"}) as engine:
        await play(engine, DESK)
        while await feed(engine):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        with pytest.raises(OutOfRangeError):
            await feed(engine, "1")


async def test_only_a_server_applies_the_default_retention(store):
    async with Engine(store) as engine:
        await play(engine, DESK)
    query(store, "UPDATE feed SET time = 0")
    async with Engine(store) as engine:
        await play(engine, SOLO, conversation_id="later")
        assert len(await feed(engine)) == 4
    async with Engine(store, recover=True):
        await until(lambda: query(store, "SELECT count(*) FROM feed") == [(2,)])


@pytest.mark.parametrize("cursor", ["next", "-1", "1.0", " 1", "１", "9" * 30, "1\n", 1])
async def test_a_malformed_cursor_is_refused(engine, cursor):
    with pytest.raises(InvalidInputError, match="cursor must be"):
        await feed(engine, cursor)


@with_each_store
async def test_a_cursor_past_the_end_is_refused(engine):
    await play(engine, DESK)
    with pytest.raises(OutOfRangeError, match="past the end"):
        await feed(engine, "3", follow=True)


HOLD_LATE_ONES = """
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER hold AFTER INSERT OR UPDATE ON conversations INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.id = 'late') EXECUTE FUNCTION hold()
"""
IS_HELD = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"


@on_postgres
async def test_a_late_commit_is_not_missed_and_holds_nobody_up(engine, store):
    query(store, HOLD_LATE_ONES)
    with psycopg.connect(store) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(7), pg_current_xact_id()")
        late = asyncio.create_task(engine.create(DESK, conversation_id="late"))
        await until(lambda: query(store, IS_HELD))
        await play(engine, DESK, conversation_id="prompt")
        assert told(seen := await feed(engine)) == ["prompt started", "prompt waiting"]
    await late
    assert told(await feed(engine, seen[-1].cursor)) == ["late started", "late waiting"]


@on_postgres
async def test_a_delete_that_waits_for_a_commit_comes_after_it_and_blanks_it(engine, store):
    await play(engine, DESK, conversation_id="late", labels={"who": "ada"})
    query(store, HOLD_LATE_ONES)
    with psycopg.connect(store) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(7)")
        pausing = asyncio.create_task(engine.pause("late"))
        await until(lambda: query(store, IS_HELD))
        deleting = asyncio.create_task(engine.delete("late"))
        waits_for_row = "SELECT FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"
        await until(lambda: query(store, waits_for_row))
    await asyncio.gather(pausing, deleting)
    assert [(it.change, it.labels) for it in await feed(engine)] == [
        (change, {}) for change in ("started", "waiting", "paused", "deleted")
    ]
