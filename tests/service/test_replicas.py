"""Several servers on one PostgreSQL database."""

import asyncio
import signal
from pathlib import Path

import pytest

from nextspeaker import Engine, InvalidInputError, UnavailableError
from nextspeaker_service import Client
from support.conversations import (
    bodies,
    first,
    graph_of,
    human,
    models,
    outline,
    play,
    settle,
    shown,
    until,
    yaml_of,
)
from support.model_server import Gate, calls, says
from support.processes import nextspeaker
from support.stores import on_postgres, query

pytestmark = on_postgres

QUICK = {"replica": {"stall_timeout": "2s"}}
PAY = """
import pathlib, time
from nextspeaker import Turn

def pay(turn: Turn):
    with open("calls", "a") as calls:
        print(turn.idempotency_key, file=calls)
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return "paid"
"""


@pytest.fixture
async def start(servers, model):
    Path("config.yaml").write_text("replica: {stall_timeout: 2s}\ntools: {pay: 'bank:pay'}")
    Path("bank.py").write_text(PAY)
    return lambda: servers.start("--config", "config.yaml")


async def test_replicas_that_start_together_migrate_once(store):
    engines = [Engine(store, recover=True) for _ in range(6)]
    await asyncio.gather(*(engine.__aenter__() for engine in engines))
    await asyncio.gather(*(engine.close() for engine in engines))
    assert query(store, "SELECT version FROM format") == [(2,)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("UPDATE format SET version = 999", "a newer nextspeaker"),
        ("DROP TABLE format", "another program"),
    ],
)
async def test_a_database_that_is_not_our_store_is_refused_and_left_alone(
    store, cluster, spoil, cause
):
    def contents():
        return [it for it in cluster.run("pg_dump", store).splitlines() if b"restrict" not in it]

    async with Engine(store):
        pass
    query(store, spoil)
    before = contents()
    with pytest.raises(InvalidInputError, match=cause):
        await Engine(store).__aenter__()
    assert contents() == before


async def test_a_password_is_never_shown(store):
    result = await nextspeaker("list", "--store", store.replace("@", ":CANARY@") + "_missing")
    assert (result.code, "does not exist" in result.err, "CANARY" in result.err) == (1, True, False)


@pytest.fixture
async def midway(model, store):
    """One replica is in mid-reply, and another has just come up."""
    model.will("One.", says("So far " + "é" * 5000, gate := Gate(), " and more."))
    async with Engine(store, recover=True) as driver:
        graph = graph_of(models("a", "b"), transitions={"a": "b"})
        await driver.create(graph, conversation_id="c")
        await gate.reached.wait()
        await first(driver.watch("c"), "delta")
        async with Engine(store, recover=True) as other:
            yield other, gate


async def test_a_watcher_on_another_replica_gets_deltas_and_every_event(midway, model):
    (other, gate), events = midway, []
    async for event in other.watch("c", after_seq=2):
        events.append(event)
        if event.delta:
            gate.open()
    assert [event.seq for event in events if event.seq] == [3, 4, 5]
    assert shown(events) == [bodies(events, "message")[0].text]
    assert len(model.requests) == 2


async def test_cancelling_on_another_replica_closes_the_call_and_keeps_the_text(midway):
    other, gate = midway
    await other.cancel("c")
    await gate.abandoned.wait()
    last = (await other.list_messages("c"))[-1]
    assert (last.text, last.truncated) == ("So far " + "é" * 5000, True)


async def test_watchers_do_not_depend_on_notifications(model, store, monkeypatch):
    monkeypatch.setattr("nextspeaker.stores.postgres.bus.Bus.tell", lambda *_: None)
    async with Engine(store, recover=True), Engine(store, drive=False) as reader:
        assert (await play(reader, graph_of({"a": ["x"]})))[-1].ended


async def test_a_runnable_conversation_with_no_job_is_swept_up(store):
    async with Engine(store, drive=False) as engine:
        await engine.create(graph_of({"a": ["x"]}), conversation_id="c")
    query(store, "DELETE FROM procrastinate_jobs")
    async with Engine(store, config=QUICK, recover=True) as engine:
        assert (await settle(engine))[-1].ended


async def test_a_server_takes_over_from_an_embedded_engine_that_has_gone(store):
    async with Engine(store) as engine:
        await play(engine, graph_of({"me": human(), "a": ["TERMINATE"]}))
    async with Engine(store, drive=False) as engine:
        await engine.post("c", "Hi")
    async with Engine(store, config=QUICK, recover=True) as engine:
        assert (await settle(engine))[-1].ended


async def test_a_replica_runs_many_at_once_up_to_its_limit(model, store):
    gate = Gate()
    model.otherwise = lambda body: says(gate, "Ok.")
    async with Engine(store, config={"replica": {"max_running": 30}}, recover=True) as engine:
        answers = asyncio.gather(*(engine.ask(graph_of(models("a")), "Go") for _ in range(40)))
        waiting = "SELECT 1 FROM procrastinate_jobs WHERE status = 'todo'"
        await until(lambda: len(model.requests) >= 30 and len(query(store, waiting)) == 10)
        assert len(model.requests) == 30
        gate.open()
        assert len(await answers) == 40


async def test_a_slow_tool_runs_once_and_after_a_kill_again_with_its_key(start, model, store):
    def keys():
        return Path("calls").read_text().split() if Path("calls").exists() else []

    model.will(calls(("pay", {})), "Done.")
    one = await start()
    await one.client.put_graph(yaml_of({"a": {"tools": "pay"}}))
    await one.client.create("test", conversation_id="c")
    await until(keys)
    two = await start()
    outlasted = (
        "SELECT 1 FROM procrastinate_events WHERE type = 'started' AND at < now() - interval '5s'"
    )
    await until(lambda: query(store, outlasted) or len(keys()) > 1)
    assert len(keys()) == 1

    await one.stop()
    Path("go").touch()
    assert outline(await settle(two.client))[:3] == ["a calls pay", "pay = paid", "a: Done."]
    assert keys() == [keys()[0]] * 2


async def test_a_frozen_replica_that_wakes_cannot_fork_history(start, model):
    model.will(says(stale := Gate(), "Stale."), "Fresh.", "Alive.")
    frozen = await start()
    await frozen.client.put_graph(yaml_of(models("a")))
    await frozen.client.create("test", conversation_id="c")
    await stale.reached.wait()
    frozen.process.send_signal(signal.SIGSTOP)
    stale.open()
    other = await start()
    before = await settle(other.client)
    await other.stop()
    frozen.process.send_signal(signal.SIGCONT)
    assert (await frozen.client.ask("test", "Still there?")).text == "Alive."
    assert await settle(frozen.client) == before
    assert outline(before) == ["a: Fresh.", "ended (completed)"]


async def test_sigterm_hands_work_on_and_a_client_follows_it(servers, model):
    Path("config.yaml").write_text("replica: {stall_timeout: 1h}")
    flags = ("--config", "config.yaml", "--grace", "0")
    model.will(says("Stale", Gate()), "Fresh.")
    one, events = await servers.start(*flags), []
    await one.client.put_graph(yaml_of(models("a")))
    await first(one.client.run("test", conversation_id="c"), "delta")
    two = await servers.start(*flags)
    async with Client(f"ipv4:{one.address},{two.address}") as client:
        async for event in client.watch("c"):
            events.append(event)
            if event.delta and event.delta.text == "Stale":
                assert await one.stop(signal.SIGTERM) == 0
    assert [event.seq for event in events if event.seq] == [1, 2, 3]
    assert outline(events) == ["a: Fresh.", "ended (completed)"]


async def test_work_carries_on_after_the_database_restarts(start, model, cluster):
    model.will(says(gate := Gate(), "Kept."))
    server = await start()
    await server.client.put_graph(yaml_of(models("a")))
    await server.client.create("test", conversation_id="c")
    await gate.reached.wait()
    cluster.crash()
    gate.open()
    with pytest.raises(UnavailableError):
        await server.client.get("c")
    await server.health_becomes("NOT_SERVING")
    cluster.start()
    await server.health_becomes("SERVING")
    async with Client(server.address) as client:
        assert outline(await settle(client)) == ["a: Kept.", "ended (completed)"]


async def test_a_backup_restores_and_carries_on(store, cluster):
    async with Engine(store) as engine:
        before = await play(engine, graph_of({"a": ["x"], "me": human()}), skip_deltas=True)
    dump = cluster.run("pg_dump", "--schema=nextspeaker", "--format=custom", store)
    cluster.run(
        "pg_restore", "--no-owner", "--dbname", restored := cluster.new_database(), input=dump
    )
    async with Engine(restored, recover=True) as engine:
        assert await settle(engine) == before
        await engine.post("c", "Hi")
        assert (await settle(engine))[-1].waiting.turn == 4


async def test_a_delete_that_races_a_childs_start_leaves_no_orphan(store):
    graph = graph_of({"team": graph_of({"me": human()})})
    async with Engine(store) as engine:
        for n in range(40):
            await engine.create(graph, conversation_id=f"c{n}")
            for _ in range(n % 5):
                await engine.get(f"c{n}")
            await engine.delete(f"c{n}")
        assert query(store, "SELECT id FROM conversations") == []


async def test_a_busy_embedded_engine_keeps_its_queued_work(model, store):
    model.will(says(gate := Gate(), "One."), "Two.")
    config = {"replica": {"max_running": 1, "stall_timeout": "1s"}}
    async with Engine(store, config=config) as engine:
        answers = asyncio.gather(*(engine.ask(graph_of(models("a")), "Go") for _ in range(2)))
        await until(
            lambda: query(
                store, "SELECT 1 FROM procrastinate_events WHERE at < now() - interval '2s'"
            )
        )
        gate.open()
        assert sorted(answer.text for answer in await answers) == ["One.", "Two."]
