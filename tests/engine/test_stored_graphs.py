"""No later change to the compiler reaches a graph that is in a store."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextspeaker import Engine, GraphError
from nextspeaker.authoring import checks, compiler, resolve
from support.conversations import graph_of, human, outline, play, settle, yaml_of
from support.stores import on_both_stores

pytestmark = on_both_stores

LOOP = {"me": human(), "a": ["x"], "b": ["y"]}
EDGES = {"me": "a", "a": "b", "b": "a"}


@pytest.mark.parametrize("stricter", ["check", "schema"])
async def test_a_stricter_compiler_breaks_nothing_that_is_stored(store, monkeypatch, stricter):
    async with Engine(store) as engine:
        await engine.put_graph(yaml_of(LOOP, transitions=EDGES))
        await play(engine, "test")

    def refuse(schema, document, report):
        report.error(0, "stricter", "no longer allowed")

    if stricter == "check":
        monkeypatch.setattr(checks, "name_fault", lambda name: "is no longer allowed")
    else:
        monkeypatch.setattr(compiler, "validate", refuse)
    async with Engine(store) as engine:
        with pytest.raises(GraphError, match="no longer allowed"):
            await engine.put_graph(yaml_of(LOOP, transitions=EDGES))
        assert [it.id for it in await engine.list_conversations()] == ["c"]
        assert (await engine.get_graph("test")).start == "me"
        assert outline(await settle(engine)) == ["waiting for me (post)"]
        assert (await engine.cancel("c")).end_reason == "cancelled"
        assert (await engine.create("test")).status == "waiting"


async def test_a_changed_default_reaches_new_conversations_alone(store, monkeypatch):
    async with Engine(store, graphs=[graph_of(LOOP, transitions=EDGES)]) as engine:
        await play(engine, "test", conversation_id="old")
    monkeypatch.setattr(resolve, "_DEFAULT_UNATTENDED_TURNS", 4)
    async with Engine(store, graphs=[graph_of(LOOP, transitions=EDGES)]) as engine:
        await play(engine, "test", conversation_id="new")
        for name in ("old", "new"):
            await engine.post(name, "Go.")
        turns = [(await settle(engine, name))[-1].ended.turns for name in ("old", "new")]
    assert turns == [51, 5]


async def test_many_graphs_put_at_once_that_name_uncached_children_need_only_one_thread(store):
    names = [f"child{n}" for n in range(20)]
    async with Engine(store) as engine:
        for name in names:
            await engine.put_graph(yaml_of({"a": ["x"]}, name=name))
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with Engine(store) as engine:
        parents = [yaml_of({"t": {"kind": "graph", "graph": it}}, name=f"of {it}") for it in names]
        stored = await asyncio.gather(*map(engine.put_graph, parents))
        assert [it.name for it in stored] == [f"of {name}" for name in names]
        assert (await engine.ask("of child7", "Go.")).text == "x"


async def test_a_stored_graph_still_gets_its_warnings(store):
    async with Engine(store) as engine:
        put = await engine.put_graph(yaml_of({"a": ["x"], "idle": ["y"]}, transitions={}))
        assert await engine.get_graph("test") == put
    async with Engine(store) as engine:
        assert [it.code for it in (await engine.get_graph("test")).warnings] == ["isolated_speaker"]


async def test_the_cache_of_graphs_is_bounded_by_their_size(engine, monkeypatch):
    monkeypatch.setattr("nextspeaker.runtime.stored_graphs._CACHED_BYTES", 1_000_000)
    for n in range(30):
        await engine.put_graph(f"{{name: g{n}, description: {'x' * 30_000}, speakers: {{a: }}}}")
    assert 8 <= len(engine._runtime.catalog.stored._graphs) <= 11
    assert len((await engine.get_graph("g0")).description) == 30_000
