"""A commit can be read before the store has told its writer. No call is counted twice then."""

import asyncio

import pytest

from nextspeaker.conversation.state import DEFAULT_TENANT, Address
from support.conversations import graph_of, human, models, until
from support.group_graphs import group
from support.model_server import Gate, says
from support.stores import on_postgres, with_each_store


@pytest.fixture
async def late(engine, monkeypatch):
    """Starts a call, and returns once it has committed. The call itself hears so only `after`."""
    store, tasks = engine._runtime.store, []
    append = store.append

    async def start(call, after):
        is_stored = asyncio.Event()

        async def append_slowly(changes):
            monkeypatch.setattr(store, "append", append)
            await append(changes)
            is_stored.set()
            await after.wait()
            await asyncio.sleep(0.2)  # the others decide meanwhile

        monkeypatch.setattr(store, "append", append_slowly)
        tasks.append(asyncio.create_task(call))
        await is_stored.wait()

    yield start
    await asyncio.gather(*tasks)


async def begin(engine, model, graph):
    model.will(says("Hm", gate := Gate()))
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    return gate


async def calls_counted(engine, driven="c"):
    address = Address(DEFAULT_TENANT, driven)
    await until(lambda: not engine._runtime.dispatcher.is_driving(address))
    return (await engine.get("c")).usage.model_calls


@on_postgres
async def test_a_step_that_finds_its_own_pause_by_polling(engine, model, late):
    gate = await begin(engine, model, graph_of(models("a")))
    await late(engine.pause("c"), after=gate.abandoned)
    assert await calls_counted(engine) == 1


@on_postgres
async def test_a_child_that_finds_the_join_by_polling(engine, model, late):
    child = graph_of(models("inner"), transitions={"inner": "END"})
    speakers = {"panel": group("x", "me", join="any"), "x": child, "me": human(), "you": human()}
    gate = await begin(
        engine, model, graph_of(speakers, transitions={"panel": "you", "you": "END"})
    )
    await late(engine.post("c", "Enough.", speaker="me"), after=gate.abandoned)
    assert await calls_counted(engine, "c/1.2") == 1


@with_each_store
async def test_a_cancel_that_follows_a_pause(engine, model, late):
    await begin(engine, model, graph_of(models("a")))
    await late(engine.pause("c"), after=(paused := asyncio.Event()))
    paused.set()
    assert (await engine.cancel("c")).usage.model_calls == 1


@with_each_store
async def test_a_members_reply_that_ends_just_after_a_pause(engine, model, late):
    speakers = {"panel": group("a", "me"), "a": {}, "me": human()}
    gate = await begin(engine, model, graph_of(speakers, transitions={"panel": "END"}))
    await late(engine.pause("c"), after=(paused := asyncio.Event()))
    gate.open()
    paused.set()
    assert await calls_counted(engine) == 1
