"""Pausing, cancelling, deleting and watching."""

import asyncio

import pytest

from nextspeaker import NotFoundError, RefusedError
from support.conversations import bodies, collect, first, graph_of, models, outline, play, settle
from support.model_server import Gate, says
from support.stores import on_both_stores

pytestmark = on_both_stores

LOOP = {"a": ["NEXT: b"], "b": ["NEXT: a"]}


@pytest.fixture
async def midway(engine, model):
    """A conversation whose first reply has been shown in part."""
    gate = Gate()
    model.will(says("So far. NEXT: b", gate))
    await first(engine.run(graph_of({"a": {}, "b": ["TERMINATE"]}), conversation_id="c"), "delta")
    await gate.reached.wait()
    return gate


async def test_cancelling_closes_the_call_and_keeps_what_was_shown(engine, midway):
    await engine.cancel("c")
    await midway.abandoned.wait()
    events = await settle(engine)
    assert outline(events) == ["a: So far.", "ended (cancelled)"]
    assert bodies(events, "message")[0].truncated
    assert (await engine.cancel("c")).last_seq == 3
    with pytest.raises(RefusedError, match="has ended"):
        await engine.resume("c")


async def test_pausing_drops_the_call_and_resuming_makes_it_again(engine, model, midway):
    assert (await engine.pause("c")).status == "paused"
    await midway.abandoned.wait()
    model.will("Anew. TERMINATE")
    await engine.resume("c")
    assert outline(await settle(engine)) == [
        "paused (requested)",
        "resumed",
        "a: Anew.",
        "ended (terminated)",
    ]


async def test_resuming_for_some_turns_pauses_again(engine, model, midway):
    await engine.pause("c")
    model.will("Anew.")
    await engine.resume("c", turns=1)
    assert outline(await settle(engine))[2:] == ["a: Anew.", "a -> b (only)", "paused (requested)"]


async def test_a_conversation_that_is_not_paused_can_be_given_a_number_of_turns(engine):
    await play(
        engine, graph_of({"me": {"kind": "human"}} | LOOP, transitions={"me": "a", "a": "b"})
    )
    await engine.resume("c", turns=2)
    await engine.post("c", "Go.")
    assert outline(await settle(engine))[-2:] == ["a -> b (hint)", "paused (requested)"]


async def test_deleting_stops_the_call_and_the_watchers(engine, midway):
    events = engine.watch("c")
    await anext(events)
    await engine.delete("c")
    await midway.abandoned.wait()
    with pytest.raises(NotFoundError):
        await collect(events)
    with pytest.raises(NotFoundError):
        await engine.get("c")


async def test_a_late_watcher_gets_the_text_so_far(engine, midway):
    assert (await first(engine.watch("c"), "delta")).text == "So far."


async def test_a_stalled_watcher_holds_nobody_up_and_misses_no_event(engine, model):
    gate = Gate()
    model.will(says(gate, "NEXT: a"))
    graph = graph_of(models("go") | LOOP, limits={"max_turns": 400})
    await engine.create(graph, conversation_id="c")
    stalled = engine.watch("c")
    started = await anext(stalled)
    others = asyncio.gather(*(collect(engine.watch("c")) for _ in range(5)))
    gate.open()
    for events in [*await others, [started, *await collect(stalled)]]:
        assert [event.seq for event in events if event.seq] == list(range(1, 802))


async def test_conversations_do_not_mix(engine):
    graph = graph_of(LOOP, limits={"max_turns": 5})
    logs = await asyncio.gather(*(play(engine, graph, conversation_id=f"c{n}") for n in range(20)))
    for n, events in enumerate(logs):
        assert {event.conversation_id for event in events} == {f"c{n}"}
        assert outline(events) == outline(logs[0])


async def test_a_cancel_that_races_a_post_still_keeps_what_was_shown(engine, model):
    model.will(says("So far.", Gate()))
    graph = graph_of({"a": {}, "me": {"kind": "human"}})
    await first(engine.run(graph, conversation_id="c"), "delta")
    await asyncio.gather(engine.post("c", "Stop!"), engine.cancel("c"), return_exceptions=True)
    assert outline(await settle(engine))[-2:] == ["a: So far.", "ended (cancelled)"]


async def test_a_cancel_that_read_the_state_before_a_handoff_keeps_the_next_reply(engine, model):
    model.will(says("So far.", gate := Gate()))
    speakers = {"a": ["Who?"], "b": {}, "c": {}}
    await play(engine, graph_of(speakers, routing={"on_missing": "manual"}))
    stale = await engine._load("c")
    await engine.hand_off("c", "b")
    await first(engine.watch("c", after_seq=stale.last_seq), "delta")

    async def load_stale(_):
        return stale

    engine._load, load = load_stale, engine._load
    await engine.cancel("c")
    engine._load = load
    await gate.abandoned.wait()
    assert outline(await settle(engine))[-2:] == ["b: So far.", "ended (cancelled)"]


async def test_an_opening_that_ends_the_conversation_leaves_nothing_to_pause(engine):
    graph = graph_of(LOOP, opening="TERMINATE")
    assert (await engine.create(graph, paused=True)).status == "ended"


@pytest.mark.parametrize(("own", "parents"), [("1h", "2h"), ("2h", "1h")])
async def test_a_child_expires_at_the_earlier_of_its_own_limit_and_its_parents(
    engine, own, parents
):
    child = graph_of({"me": {"kind": "human"}}, limits={"max_duration": own}, name="child")
    await play(engine, graph_of({"team": child}, limits={"max_duration": parents}))
    started = (await settle(engine, (await engine.get("c")).child_id))[0]
    assert round((started.body.expire_time - started.time).total_seconds() / 3600) == 1
