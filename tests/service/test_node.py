"""The programs in clients/node, against the stock server."""

import asyncio
import base64
import json
from pathlib import Path

import aiohttp
import grpc
import pytest

from nextspeaker_protos.v1 import speakers_pb2, speakers_pb2_grpc
from support.conversations import (
    EXAMPLES,
    bodies,
    first,
    human,
    models,
    outline,
    play,
    settle,
    yaml_of,
)
from support.group_graphs import group
from support.model_server import Gate, Refusal, calls, says
from support.node import installed_copy, node
from support.processes import finish

PROTOS = EXAMPLES.parent / "protos"
KEY = "the-desks-key"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source = EXAMPLES.parent / "clients" / "node"
    return installed_copy(source, tmp_path_factory.mktemp("js") / "node")


class Desk:
    def __init__(self, process):
        self._process = process
        self.logs = []

    async def until(self, event):
        async for line in self._process.stdout:
            self.logs.append(entry := json.loads(line))
            if entry["event"] == event:
                return entry
        raise AssertionError(await self._process.stderr.read())


@pytest.fixture
async def desk(installed, monkeypatch):
    monkeypatch.setenv("DESK_KEY", KEY)
    monkeypatch.setenv("DESK_WEBHOOK_SECRET", f"whsec_{base64.b64encode(b's' * 24).decode()}")
    process = await node(installed / "desk.js", 0, 0, PROTOS)
    try:
        desk = Desk(process)
        ports = await desk.until("listening")
        desk.http, desk.grpc = (f"127.0.0.1:{ports[it]}" for it in ("http", "grpc"))
        yield desk
    finally:
        process.kill()
        await process.wait()


async def test_the_client(installed, servers):
    server = await servers.start("--graphs", EXAMPLES)
    result = await finish(await node(installed / "client.js", server.address, "starter", PROTOS))
    assert result.code == 0, result.err
    lines = result.out.splitlines()
    assert lines[:2] == ["writer: Bread. It is food.", "refused: writer -> publisher"]
    assert lines[-1] == "ended: END_REASON_COMPLETED"


async def test_the_client_with_a_group_and_an_interruption(installed, model, servers):
    model.will_as("lead", says("Let me", gate := Gate()), "Over to you.")
    model.will_as("a", Refusal(400, "No."))
    speakers = {**models("lead", "a"), "x": human(), "y": human()}
    speakers |= {"board": group("a", "x", "y", join=2), "me": human(when_busy="interrupt")}
    server = await servers.start()
    await server.client.put_graph(yaml_of(speakers, transitions={"lead": "board", "board": "me"}))
    program = await node(installed / "client.js", server.address, "test", PROTOS)
    await gate.reached.wait()
    (running,) = await server.client.list_conversations()
    await first(server.client.watch(running.id), "delta")
    await server.client.post(running.id, "Stop.", speaker="me")
    *said, failed, waiting = (await finish(program)).out.splitlines()
    assert said == ["lead (interrupted): Let me", "me: Stop.", "lead: Over to you."]
    assert failed.startswith("failed: a ")
    assert waiting == f"waiting for x, y in {running.id}"


async def test_the_refund_desk(installed, desk, model, servers):
    config = (installed / "desk.config.yaml").read_text()
    config = config.replace("127.0.0.1:9000", desk.http).replace("127.0.0.1:9001", desk.grpc)
    Path("config.yaml").write_text(config)
    server = await servers.start("--graphs", installed / "desk.yaml", "--config", "config.yaml")
    client = server.client
    model.will(
        calls(("find_order", {"number": "7 7"}), ("find_order", {"number": "77"})),
        '{"text": "I shall ask.", "order": "77", "next": "approver"}',
    )
    await play(client, "desk")
    await client.post("c", "Order 77 is broken.")
    events = await settle(client)
    missed, found = bodies(events, "tool_returned")
    assert (missed.is_error, "no order 7 7" in missed.result) == (True, True)
    assert json.loads(found.result)["euros"] == 129
    assert events[-1].waiting.speaker == "approver"
    while (await desk.until("conversation.waiting"))["seq"] != events[-1].seq:
        pass

    watch = client.watch("c", after_seq=events[-1].seq - 1, follow=True)
    await anext(watch)
    await client.post("c", "Yes.", next="payments")
    events = [event async for event in watch]
    assert bodies(events, "delta")[0].text == "Refunding 129 euros for order 77."
    assert outline(events)[-1] == "ended (completed)"
    assert "your receipt is" in bodies(events, "message")[-1].text
    assert (await desk.until("conversation.ended"))["conversation"] == "c"
    assert [it["order"] for it in desk.logs if it["event"] == "paid"] == ["77"]


async def test_the_desk_pays_once_for_a_key_and_refuses_strangers(desk):
    async with grpc.aio.insecure_channel(desk.grpc) as channel, aiohttp.ClientSession() as http:

        async def said(idempotency_key, key=KEY):
            turn = speakers_pb2.TakeTurnRequest(
                variables={"order": "78"}, idempotency_key=idempotency_key
            )
            parts = speakers_pb2_grpc.SpeakerServiceStub(channel).TakeTurn(
                turn, metadata=[("authorization", f"Bearer {key}")]
            )
            return "".join([it.delta or it.reply.text async for it in parts])

        with pytest.raises(grpc.aio.AioRpcError, match="wrong key"):
            await said("one", key="another")
        once, again = await asyncio.gather(said("one"), said("one"))
        assert (once, "receipt" in once) == (again, True)
        assert await said("two") == "Order 78 has already been refunded."
        assert (await http.get(f"http://{desk.http}/orders/78")).status == 401
        unsigned = {"type": "conversation.ended", "data": {}}
        assert (await http.post(f"http://{desk.http}/webhooks", json=unsigned)).status == 400
