"""A client or a server that stops answering, with its connection still open."""

import asyncio
import math
from contextlib import asynccontextmanager, suppress

import grpc
import pytest

from nextspeaker import Engine, ExhaustedError, InvalidInputError, UnavailableError
from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1 import conversations_pb2_grpc as stubs
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import first, graph_of, human, outline, play, settle, yaml_of
from support.model_server import Gate, says


@asynccontextmanager
async def cable_to(address):
    """Gives an address that leads there, and an event that makes it drop all bytes."""
    cut, writers = asyncio.Event(), []

    async def carry(reader, writer):
        writers.append(writer)
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                if not cut.is_set():
                    writer.write(data)

    async def connect(near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        try:
            yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", cut
        finally:
            for writer in writers:
                writer.close()


@asynccontextmanager
async def stuck_server():
    """It answers pings and no call. Gives its address, and a queue of the calls' deadlines."""
    deadlines = asyncio.Queue()

    class Stuck(stubs.ConversationServiceServicer):
        async def GetConversation(self, request, context):  # noqa: N802
            deadlines.put_nowait(context.time_remaining())
            await asyncio.Event().wait()

        WatchConversation = RunConversation = GetConversation

    stubs.add_ConversationServiceServicer_to_server(Stuck(), server := grpc.aio.server())
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield f"127.0.0.1:{port}", deadlines
    finally:
        await server.stop(0)


async def test_a_vanished_watcher_loses_its_place_and_a_quiet_one_keeps_it(store):
    engine = Engine(store, config={"tenants": {"default": {"max_watchers": 2}}})
    request = pb.WatchConversationRequest(conversation_id="c", follow=True)
    async with (
        serving(engine, "127.0.0.1:0") as (address, _),
        cable_to(address) as (far_address, cut),
        grpc.aio.insecure_channel(address) as near,
        grpc.aio.insecure_channel(far_address) as far,
        Client(address) as client,
    ):
        await engine.create(graph_of({"me": human()}), conversation_id="c")
        quiet, vanishing = (
            stubs.ConversationServiceStub(it).WatchConversation(request) for it in (near, far)
        )
        await asyncio.gather(quiet.read(), vanishing.read())
        cut.set()
        with pytest.raises(ExhaustedError):
            await settle(client)
        while True:
            with suppress(ExhaustedError):
                await settle(client)
                break
            await asyncio.sleep(0.25)
        await engine.cancel("c")
        while not (await quiet.read()).HasField("ended"):
            pass


async def test_calls_have_a_deadline_by_default_and_streams_have_none():
    async with stuck_server() as (address, deadlines), Client(address) as client:
        for call, has_deadline in [
            (client.get("c"), True),
            (first(client.watch("c"), "ended"), False),
            (first(client.run("test"), "ended"), False),
        ]:
            waiting = asyncio.create_task(call)
            assert (await deadlines.get() is not None) == has_deadline
            waiting.cancel()


async def test_a_call_that_passes_its_deadline_is_unavailable():
    async with stuck_server() as (address, _), Client(address, timeout=0.05) as client:
        with pytest.raises(UnavailableError, match="did not answer in time") as raised:
            await client.get("c")
    assert raised.value.reason == "DEADLINE_EXCEEDED"


async def test_the_deadline_can_be_lifted():
    async with stuck_server() as (address, deadlines), Client(address, timeout=None) as client:
        waiting = asyncio.create_task(client.get("c"))
        assert await deadlines.get() is None
        waiting.cancel()


async def test_a_turn_may_take_longer_than_the_timeout(address, model):
    gate = Gate()
    model.otherwise = lambda body: says(gate, "At last.")
    async with (
        Client(address, timeout=1) as client,
        stuck_server() as (stuck, _),
        Client(stuck, timeout=1.5) as clock,
    ):
        await client.put_graph(yaml_of({"a": {}}))
        await client.put_graph(yaml_of({"me": human(), "a": {}}, name="chat"))
        running = asyncio.create_task(play(client, "test"))
        asking = asyncio.create_task(client.ask("chat", "Well?"))
        with pytest.raises(UnavailableError):
            await clock.get("c")
        gate.open()
        assert outline(await running) == ["a: At last.", "ended (completed)"]
        assert (await asking).text == "At last."


@pytest.mark.parametrize("timeout", [0, -1, math.nan])
def test_a_timeout_that_no_call_could_meet_is_refused(timeout):
    with pytest.raises(InvalidInputError, match="timeout"):
        Client(timeout=timeout)
