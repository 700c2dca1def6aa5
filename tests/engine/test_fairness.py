"""Wherever tenants share a queue, a quiet one does not wait for all that a busy one has in it."""

import asyncio
import json
import re
import threading
from collections import Counter

import psycopg
import pytest

from nextspeaker import Engine
from nextspeaker.base.askers import asker
from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.knowledge import formats
from nextspeaker.stores import open_store
from support.conversations import graph_of, human, models, settle, until
from support.model_server import Gate, says
from support.stores import on_postgres, query, with_each_store

SOLO = graph_of(models("a"))
ENDLESS = graph_of(models("a", "b"), limits={"max_turns": 9999})


async def start(engine, tenant, count, graph=SOLO, **options):
    view = engine.for_tenant(tenant)
    await asyncio.gather(
        *(
            view.create(graph, conversation_id=f"c{n}", task=f"For {tenant}.", **options)
            for n in range(count)
        )
    )
    return view


def callers(model):
    return [re.findall(r"For (\w+)\.", str(it))[0] for it in model.requests]


@pytest.fixture
def asked(monkeypatch):
    """By tenant, how many have asked for a slot at a provider or for reading a document."""
    counts = Counter()

    class CountedSlots(FairSlots):
        async def __aenter__(self):
            counts[asker.get().tenant] += 1
            await super().__aenter__()

    for module in ("base.backoff", "knowledge.library"):
        monkeypatch.setattr(f"nextspeaker.{module}.FairSlots", CountedSlots)
    return counts


@pytest.mark.parametrize("kind", ["reply", "selection"])
async def test_under_max_concurrent(model, store, asked, kind):
    graph = SOLO
    if kind == "selection":
        speakers = {"a": human(), "b": ["TERMINATE"], "c": ["TERMINATE"]}
        graph = graph_of(speakers, transitions={"a": ["b", "c"]}, model="mock")
    gate = Gate()
    model.otherwise = lambda body: says(gate, "b")
    async with Engine(store, config={"providers": {"default": {"max_concurrent": 2}}}) as engine:
        await start(engine, "busy", 40)
        await until(lambda: asked["busy"] == 40)
        quiet = await start(engine, "quiet", 1, graph)
        if kind == "selection":
            await quiet.post("c0", "For quiet.")
        await until(lambda: asked["quiet"])
        gate.open()
        await settle(quiet, "c0")
    assert callers(model).index("quiet") < 5


async def test_for_embeddings(model, store, asked):
    config = {"providers": {"default": {"max_concurrent": 1}}, "embeddings": {"model": "m"}}
    async with Engine(store, config=config, drive=False) as engine:
        busy, quiet = engine.for_tenant("busy"), engine.for_tenant("quiet")
        gate = Gate()
        model.embedding_quirks.append(lambda body: gate)
        searches = asyncio.gather(*(busy.search_messages("busy") for _ in range(40)))
        await until(lambda: asked["busy"] == 40)
        search = asyncio.create_task(quiet.search_messages("quiet"))
        await until(lambda: asked["quiet"])
        gate.open()
        await asyncio.gather(searches, search)
    assert model.embedded.index("quiet") < 3


async def test_for_reading_documents(asked, engine, monkeypatch):
    read, texts, may_go_on = formats.read, [], threading.Event()

    def slow_read(content, media_type):
        texts.append(content)
        may_go_on.wait()
        return read(content, media_type)

    monkeypatch.setattr(formats, "read", slow_read)
    puts = asyncio.gather(
        *(
            engine.for_tenant(tenant).put_document("help", str(n), text=tenant)
            for n, tenant in enumerate(["busy"] * 60 + ["quiet"])
        )
    )
    await until(lambda: asked.total() == 61)
    may_go_on.set()
    await puts
    assert texts.index("quiet") < 5


@with_each_store
@pytest.mark.parametrize("method", ["search_messages", "list_conversations"])
async def test_for_searches_and_lists(store, method):
    finished = []

    async def call(tenant):
        await getattr(engine.for_tenant(tenant), method)(*["word"] * (method == "search_messages"))
        finished.append(tenant)

    async with Engine(store, drive=False) as engine:
        await asyncio.gather(*map(call, ["busy"] * 200 + ["quiet"]))
    assert finished.index("quiet") < 50


@with_each_store
async def test_for_timers_that_are_due(store, monkeypatch):
    monkeypatch.setattr("nextspeaker.runtime.dispatcher._DUE_AT_ONCE", 4)
    graph = graph_of({"me": human(timeout="1ms", on_timeout="END")})
    async with Engine(store, drive=False) as engine:
        await start(engine, "busy", 40, graph)
        await start(engine, "quiet", 1, graph)
    ended = "SELECT tenant FROM conversations WHERE status = 'ended' ORDER BY end_time"
    async with Engine(store, recover=True):
        await until(lambda: len(query(store, ended)) == 41)
    assert query(store, ended).index(("quiet",)) < 8


@on_postgres
class TestJobs:
    async def test_a_long_queue_is_not_in_the_way(self, model, store):
        model.otherwise = lambda body: says(Gate())
        async with Engine(store, drive=False) as engine:
            for tenant, count in {"busy": 30, "other": 30, "quiet": 1}.items():
                await start(engine, tenant, count)
        async with Engine(store, config={"replica": {"max_running": 5}}, recover=True):
            await until(lambda: len(model.requests) == 5)
            assert sorted(callers(model)) == ["busy", "busy", "other", "other", "quiet"]

    @pytest.mark.parametrize("places", [1, 4])
    async def test_long_conversations_give_way_between_turns_and_go_on(self, model, store, places):
        model.otherwise = lambda body: "On."
        config = {"replica": {"max_running": places, "stall_timeout": "1h"}}
        async with Engine(store, config=config, recover=True) as engine:
            await start(engine, "busy", places, ENDLESS)
            await until(lambda: len(model.requests) > 2 * places)
            quiet = await start(engine, "quiet", 1)
            assert (await settle(quiet, "c0"))[-1].ended
            running = "SELECT 1 FROM procrastinate_jobs WHERE status = 'doing'"
            await until(lambda: len(query(store, running)) == places)
            assert query(store, "SELECT 1 FROM conversations WHERE status = 'ended'") == [(1,)]

    async def test_two_busy_tenants_come_to_equal_shares(self, model, store):
        model.otherwise = lambda body: says(Gate()) if "For late" in str(body) else "On."
        async with Engine(store, config={"replica": {"max_running": 6}}, recover=True) as engine:
            await start(engine, "busy", 9, ENDLESS)
            await start(engine, "late", 9)
            await until(lambda: callers(model).count("late") == 3)
            calls = len(model.requests)
            await until(lambda: len(model.requests) > calls + 30)
            assert callers(model).count("late") == 3

    async def test_turns_that_never_end_leave_spare_places_for_others(self, model, store):
        model.otherwise = lambda body: says(Gate()) if "For busy" in str(body) else "Done."
        async with Engine(store, config={"replica": {"max_running": 10}}, recover=True) as engine:
            await start(engine, "busy", 15)
            await until(lambda: len(model.requests) == 10)
            quiet = await start(engine, "quiet", 3)
            assert all([(await settle(quiet, f"c{n}"))[-1].ended for n in range(3)])
            assert callers(model).count("busy") == 10

    @pytest.mark.parametrize(
        "call",
        [
            "claim_job('q', 1, 'zz', NULL)",
            "claim_job('q', 1, 'busy', NULL)",
            "claim_job('q', 1, '', 'quiet')",
            "waiting_tenants('q', '', 32)",
        ],
    )
    async def test_a_claim_reads_few_pages_of_a_long_queue(self, store, call):
        await (await open_store(store)).close()
        add = (
            "INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args)"
            " SELECT 'q', '', n, '{}' FROM generate_series({}, {}) AS n"
        )
        query(store, "INSERT INTO procrastinate_workers DEFAULT VALUES; ANALYZE")
        query(store, add.format(json.dumps({"tenant": "busy"}), 1, 20_000))
        query(store, add.format(json.dumps({"tenant": "quiet"}), 20_001, 20_002))
        with psycopg.connect(store, options="-c search_path=nextspeaker") as db:
            assert db.execute(f"SELECT * FROM {call}").fetchall()
            explained = db.execute(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM {call}")
            assert explained.fetchone()[0][0]["Plan"]["Shared Hit Blocks"] < 200
