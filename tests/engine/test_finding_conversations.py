"""Labels, the filters of a list, searching messages, and erasing by labels."""

import asyncio
from contextlib import suppress
from datetime import datetime

import pytest

from nextspeaker import Engine, Graph, InvalidInputError, NotFoundError
from support.conversations import graph_of, human, play, settle, until
from support.stores import on_both_stores, query, tables_with_rows

pytestmark = on_both_stores

ROOM = graph_of({"customer": human(), "clerk": human(), "boss": human()})
ANN = {"customer": "ann"}


def with_a_team():
    team = Graph(
        name="team",
        speakers={
            "a": {"kind": "script", "replies": ["zebra"]},
            "b": {"kind": "script", "replies": ["lion\nTERMINATE"]},
        },
    )
    return graph_of({"team": {"kind": "graph", "graph": team}, "customer": human()})


async def say(engine, conversation_id, *texts, labels=None, task="", **options):
    await engine.create(ROOM, conversation_id=conversation_id, labels=labels, task=task)
    for text in texts:
        await engine.post(conversation_id, text, keep_floor=True, **options)


async def listed(engine, **filters):
    return [it.id for it in await engine.list_conversations(**filters)]


async def texts_found(engine, words, **options):
    return [hit.message.text for hit in await engine.search_messages(words, **options)]


async def test_forks_and_children_inherit_labels_and_are_erased_with_their_source(engine, store):
    events = await play(engine, with_a_team(), labels={**ANN, "shop": "7"})
    fork = await engine.fork("c", events[-1].seq, fork_id="fork")
    assert events[0].started.labels == fork.labels == (await engine.get("c/1")).labels
    await say(engine, "bobs", "zebra", labels={"customer": "bob", "shop": "7"})
    await say(other := engine.for_tenant("other"), "c", "zebra", labels=ANN)
    assert await engine.erase_conversations({**ANN, "shop": "8"}) == 0
    assert await engine.erase_conversations(ANN) == 3
    assert (await listed(engine), await listed(other)) == (["bobs"], ["c"])
    assert [hit.conversation_id for hit in await engine.search_messages("zebra")] == ["bobs"]
    assert (
        await engine.erase_conversations({"shop": "7"}) == await other.erase_conversations(ANN) == 1
    )
    assert tables_with_rows(store) == []


async def test_a_fork_that_races_an_erasure_does_not_outlive_it(engine):
    await say(engine, "c", "secret", labels=ANN)
    head = (await engine.get("c")).last_seq

    async def keep_forking():
        with suppress(NotFoundError):
            while True:
                await engine.fork("c", head)

    await asyncio.gather(*(keep_forking() for _ in range(4)), engine.erase_conversations(ANN))
    assert await listed(engine) == []


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"customer": 7}, "'customer' must be text, not int"),
        ({"customer": ""}, "1 to 256 printable"),
        ({"": "x"}, "the name of a label"),
        ({"a": "x\0"}, "printable"),
        (["customer"], "a mapping"),
        ({str(number): "x" for number in range(33)}, "at most 32"),
    ],
)
async def test_bad_labels_are_refused(engine, labels, cause):
    for call in (engine.create(ROOM, labels=labels), engine.erase_conversations(labels)):
        with pytest.raises(InvalidInputError, match=cause):
            await call


async def test_no_labels_erase_nothing_and_labels_never_change(engine):
    await say(engine, "c", labels=ANN)
    with pytest.raises(InvalidInputError, match="at least one label"):
        await engine.erase_conversations({})
    with pytest.raises(InvalidInputError, match="labels never change"):
        await engine.ask(ROOM, "Hello", conversation_id="c", labels={"customer": "bob"})
    assert await engine.list_messages("c") == []


async def test_a_list_is_filtered_by_labels_author_and_words(engine):
    await say(engine, "a", "My parcel is late.", "It is a kettle.", labels=ANN, author="ann")
    await say(engine, "b", "The parcels came.", labels={**ANN, "shop": "7"}, task="Café kettle")
    await say(engine, "c", "Late kettle!", audience=["boss"])
    assert await listed(engine, labels=ANN) == ["b", "a"]
    assert await listed(engine, labels={**ANN, "shop": "7"}) == ["b"]
    assert await listed(engine, author="ann") == ["a"]
    assert await listed(engine, query="the kettle parcel") == ["b", "a"]
    assert await listed(engine, query="cafe") == ["b"]
    assert await listed(engine, query="late kettle") == ["c", "a"]
    assert await listed(engine, query="late kettle", viewer="Boss") == ["c", "a"]
    assert await listed(engine, query="late kettle", viewer="clerk") == ["a"]
    assert (
        await listed(engine, query="?!") == await listed(engine.for_tenant("x"), query="late") == []
    )


async def test_a_list_by_activity_is_paged_counted_and_bounded(engine):
    for name in "abc":
        await say(engine, name)
    await engine.post("a", "Back again.", keep_floor=True)
    first = await engine.list_conversations(
        order_by="update_time", page_size=2, with_total_size=True
    )
    assert ([it.id for it in first], first.total_size) == (["a", "c"], 3)
    assert await listed(engine, order_by="update_time", page_token=first.next_page_token) == ["b"]
    assert await listed(engine, updated_after=first[1].update_time) == ["a"]
    assert await listed(engine, updated_before=first[1].update_time) == ["b"]
    for mistake, cause in [
        ({"page_token": first.next_page_token}, "did not come from this listing"),
        ({"order_by": "updated"}, "choose from create_time, update_time"),
        ({"updated_after": datetime.fromisoformat("2026-01-01")}, "time zone"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            await engine.list_conversations(**mistake)


async def test_a_search_sees_what_was_just_acknowledged_and_only_what_its_viewer_hears(engine):
    await say(engine, "a", "The zebra is public.", labels=ANN)
    await say(engine, "b", "The zebra is for the boss.", audience=["boss"])
    hit, *_ = await engine.search_messages("public zebra")
    assert (hit.conversation_id, hit.seq, hit.message.speaker) == ("a", 3, "customer")
    assert len(await texts_found(engine, "zebra", viewer="BOSS")) == 2
    for only in ({"viewer": "clerk"}, {"labels": ANN}, {"conversation_id": "a"}):
        assert await texts_found(engine, "zebra", **only) == ["The zebra is public."]
    assert await texts_found(engine, "zebra", viewer="stranger") == []
    with pytest.raises(InvalidInputError, match="unknown viewer"):
        await engine.search_messages("zebra", conversation_id="a", viewer="bos")


async def test_a_message_that_only_stands_beside_a_match_is_no_hit(engine):
    await say(engine, "a", "zebra", "lion")
    assert await texts_found(engine, "zebra") == ["zebra"]


async def test_what_a_sub_team_says_among_itself_is_not_found_for_its_parents_speakers(engine):
    await play(engine, with_a_team())
    assert await texts_found(engine, "zebra", viewer="b", conversation_id="c/1") == ["zebra"]
    assert await texts_found(engine, "zebra", viewer="customer") == []


async def test_private_messages_do_not_move_a_viewers_scores(engine):
    await say(engine, "a", "zebra lion", "lion")
    before = await engine.search_messages("zebra lion", viewer="clerk")
    await say(engine, "b", "zebra", "zebra zebra", audience=["boss"])
    assert await engine.search_messages("zebra lion", viewer="clerk") == before


async def test_a_large_backlog_is_indexed_with_no_search_and_found_through_the_index(store):
    lines = [f"common filler{number}" for number in range(2100)] + ["long " * 30_000 + "zebra"] * 9
    graph = graph_of(
        {"a": lines[::2], "b": lines[1::2]},
        limits={"max_turns": len(lines), "max_unattended_turns": len(lines)},
    )
    async with Engine(store) as engine:
        await play(engine, graph, skip_deltas=True)
        await engine.create(ROOM, conversation_id="late", task="unindexed as the engine closes")
    assert query(store, "SELECT count(*) FROM unindexed") != [(0,)]
    async with Engine(store) as engine:
        await until(lambda: query(store, "SELECT count(*) FROM unindexed") == [(0,)])
        assert (await texts_found(engine, "common filler1234"))[0] == "common filler1234"
        assert 0 < len(await texts_found(engine, "zebra")) < 9  # to fit a gRPC message
        assert len(await settle(engine)) > len(lines)


async def test_two_engines_index_each_message_once(store):
    async with Engine(store) as one, Engine(store) as other:
        await say(one, "c", *(f"zebra {number}" for number in range(30)))
        searches = [it.search_messages("zebra", top_k=100) for it in (one, other) * 3]
        assert [len(hits) for hits in await asyncio.gather(*searches)] == [30] * 6


async def test_forks_are_listed_by_their_source(engine):
    for name in ("c", "d"):
        await say(engine, name, "Hi")
        await engine.fork(name, 2, fork_id=f"of {name}")
    await engine.fork("of c", 2, fork_id="of a fork")
    await say(other := engine.for_tenant("other"), "c", "Hi")
    assert await listed(engine, forked_from="c") == ["of c"]
    assert await listed(engine, forked_from="of c") == ["of a fork"]
    assert await listed(other, forked_from="c") == []


async def test_those_that_wait_or_are_paused_need_a_person(engine):
    for name in ("waits", "paused", "ended"):
        await say(engine, name)
    await engine.pause("paused")
    await engine.cancel("ended")
    page = await engine.list_conversations(needs_person=True, with_total_size=True)
    assert ([it.id for it in page], page.total_size) == (["paused", "waits"], 2)
    assert await listed(engine, needs_person=True, status="paused") == ["paused"]
