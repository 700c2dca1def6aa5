"""A call that is dropped has still been paid for."""

import pytest

from nextspeaker import Engine
from nextspeaker.analysis.stats import Stats
from support import quirks
from support.conversations import graph_of, models, settle, yaml_of
from support.model_server import Gate, chunk, says
from support.stores import on_both_stores

pytestmark = on_both_stores

PRICES = {"prices": {"input": 1e6, "output": 1e6}}
GRAPH = graph_of(models("a"), model=PRICES)


def assert_counted(usage, model, *, calls, output):
    """Each call but the first reports 10 and 5 tokens."""
    assert (usage.model_calls, usage.estimated) == (calls, True)
    assert usage.output_tokens == output + 5 * (calls - 1)
    sent = quirks.prompt_tokens(model.requests[0]) + 10 * (calls - 1)
    assert usage.input_tokens == pytest.approx(sent, abs=10)
    assert usage.cost == pytest.approx(usage.total_tokens)


async def start(engine, model, *parts, graph=GRAPH):
    model.will(says(*parts, gate := Gate()), "Anew.")
    await engine.create(graph, conversation_id="c", task="Count.")
    await gate.reached.wait()
    if parts:
        async for event in engine.watch("c"):
            if event.delta or event.child_started:
                break
    return gate


async def test_by_a_pause(engine, model):
    await start(engine, model, chunk(reasoning_content="Hm "), "one two")
    assert_counted((await engine.pause("c")).usage, model, calls=1, output=3)
    await engine.resume("c")
    assert_counted((await settle(engine))[-1].ended.usage, model, calls=2, output=3)


@pytest.mark.parametrize("parts", [[], ["one two"]])
async def test_by_a_cancel(engine, model, parts):
    await start(engine, model, *parts)
    usage = (await engine.cancel("c")).usage
    assert_counted(usage, model, calls=1, output=2 * len(parts))
    assert (await settle(engine))[-1].ended.usage == usage


async def test_by_a_cancel_in_a_child(engine, model):
    await start(engine, model, graph=graph_of({"team": GRAPH}, name="top"))
    assert_counted((await engine.cancel("c")).usage, model, calls=1, output=0)


async def test_by_a_deadline(engine, model):
    await start(
        engine, model, graph=graph_of(models("a"), model=PRICES, limits={"max_duration": 3})
    )
    assert_counted((await settle(engine))[-1].ended.usage, model, calls=1, output=0)


async def test_by_another_processes_pause(engine, model, store):
    gate = await start(engine, model, "one two")
    async with Engine(store, drive=False) as other:
        await other.pause("c")
    await gate.abandoned.wait()
    async for event in engine.watch("c", follow=True):
        if event.paused and event.paused.usage.model_calls:
            break
    assert_counted((await engine.get("c")).usage, model, calls=1, output=2)


async def test_by_a_crash(model, store, servers):
    server = await servers.start()
    await server.client.put_graph(yaml_of(models("a"), model=PRICES))
    await start(server.client, model, graph="test")
    await server.stop()
    server = await servers.start()
    assert_counted((await settle(server.client))[-1].ended.usage, model, calls=2, output=0)


async def test_statistics_have_a_call_that_only_the_ending_records(engine, model):
    await start(engine, model)
    usage, stats = (await engine.cancel("c")).usage, Stats()
    for event in await settle(engine):
        stats.add(event)
    assert stats.speakers["a"].usage == usage
