"""Crashes, full disks and broken connections."""

import asyncio
import resource
from pathlib import Path

import pytest

from nextspeaker import Engine, UnavailableError
from nextspeaker_service import Client
from support.conversations import graph_of, models, outline, settle, shown, until, yaml_of
from support.model_server import Gate, says
from support.postgres import free_port
from support.stores import on_postgres, query


async def test_a_conversation_that_keeps_killing_its_server_is_paused(model, store):
    model.otherwise = lambda body: says(Gate())
    async with Engine(store) as engine:
        await engine.create(graph_of(models("a")), conversation_id="c")
        await until(lambda: model.requests)
    for tries in range(2, 11):
        async with Engine(store, recover=True):
            await until(lambda: len(model.requests) == tries)  # noqa: B023
    model.will("At last.")
    async with Engine(store, recover=True) as engine:
        assert outline(await settle(engine)) == ["paused (crash_loop)"]
        await engine.resume("c")
        assert (await settle(engine))[-1].ended
    assert len(model.requests) == 11


@on_postgres
async def test_stalled_jobs_count_toward_a_crash_loop(model, store):
    model.otherwise = lambda body: says(Gate())
    async with Engine(
        store, config={"replica": {"stall_timeout": "500ms"}}, recover=True
    ) as engine:
        await engine.create(graph_of(models("a")), conversation_id="c")
        for tries in range(1, 11):
            await until(lambda: len(model.requests) == tries)  # noqa: B023
            query(store, "DELETE FROM procrastinate_workers")
        assert outline(await settle(engine)) == ["paused (crash_loop)"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_work_carries_on_once_a_full_disk_has_room(servers, model):
    model.will(says(gate := Gate(), "Kept."))
    server = await servers.start()
    await server.client.put_graph(yaml_of(models("a")))
    await server.client.create("test", conversation_id="c")
    await gate.reached.wait()
    room = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    gate.open()
    with pytest.raises(UnavailableError, match="the store failed"):
        await server.client.create("test")
    await server.health_becomes("NOT_SERVING")
    assert (await server.client.get("c")).turns == 0
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
    await server.health_becomes("SERVING")
    assert outline(await settle(server.client)) == ["a: Kept.", "ended (completed)"]
    assert len(model.requests) == 1


async def test_a_client_resumes_by_itself_and_voids_its_preview(servers, model):
    listen = ("--listen", f"127.0.0.1:{free_port()}")
    model.will("One.", says("Lost", Gate()), says("Found", gate := Gate(), "."))
    server, events = await servers.start(*listen), []
    await server.client.put_graph(yaml_of(models("a", "b"), transitions={"a": "b"}))
    async with Client(server.address) as client:
        async for event in client.run("test"):
            events.append(event)
            if event.delta and event.delta.text == "Lost":
                await server.stop()
                await servers.start(*listen)
            elif event.delta and event.delta.text == "Found":
                gate.open()
    assert [event.seq for event in events if event.seq] == [1, 2, 3, 4, 5]
    assert shown(events) == ["One.", "Found."]


async def test_a_client_that_never_reached_a_server_says_so(servers):
    server = await servers.start()
    await server.stop()
    async with Client(server.address, reconnect_timeout=3600) as client:
        with pytest.raises(UnavailableError, match="cannot reach a server"):
            await settle(client)


async def test_a_backup_taken_while_serving_restores(servers, store):
    server = await servers.start()
    await server.client.put_graph(yaml_of({"a": ["x"], "b": ["y"]}, limits={"max_turns": 500}))
    await server.client.create("test", conversation_id="c")
    await asyncio.to_thread(query, store, "VACUUM INTO 'backup.db'")
    original = await settle(server.client)
    async with Engine(Path("backup.db"), recover=True) as engine:
        assert outline(await settle(engine)) == outline(original)


async def test_streams_that_come_back_together_wait_out_a_rate_cap(servers):
    Path("c.yaml").write_text("tenants: {default: {requests_per_second: 3}}")
    listen = ("--listen", f"127.0.0.1:{free_port()}")
    server = await servers.start(*listen)
    await server.client.put_graph(yaml_of({"me": {"kind": "human", "timeout": "1h"}}))
    await server.client.create("test", conversation_id="c")
    async with Client(server.address) as client, Engine(servers.store) as engine:
        streams = [client.watch("c", after_seq=1, follow=True) for _ in range(8)]
        await asyncio.gather(*map(anext, streams))
        await server.stop()
        await engine.cancel("c")
        await servers.start(*listen, "--config", "c.yaml")
        assert all(event.ended for event in await asyncio.gather(*map(anext, streams)))
