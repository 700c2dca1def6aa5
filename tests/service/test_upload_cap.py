"""`max_upload_bytes`: a tenant's large requests are bounded in sum, through every door."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import aiohttp
import pytest

from nextspeaker import Engine, ExhaustedError
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of

LARGE = "word " * 20_000
POST = "/nextspeaker.v1.ConversationService/PostMessage"
JSON = {"content-type": "application/json"}


async def never_speaks(turn):
    await asyncio.Event().wait()


@asynccontextmanager
async def with_room_for_one():
    config = {"tenants": {"default": {"max_upload_bytes": 1}}}
    engine = Engine(graphs=[graph_of({"slow": never_speaks})], config=config)
    async with (
        serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses,
        aiohttp.ClientSession(addresses.http, headers=JSON) as http,
        Client(addresses.grpc) as client,
    ):
        yield client, http


async def has_room(client):
    try:
        await client.create("test", task=LARGE, paused=True)
    except ExhaustedError:
        return False
    return True


@pytest.mark.parametrize("path", [POST, "/v1/chat/completions", "/a2a/test", "/ag-ui/test"])
async def test_each_http_door_refuses_an_upload_past_the_cap(path):
    async with (
        with_room_for_one() as (client, http),
        aclosing(client.run("test", task=LARGE)) as events,
    ):
        await anext(events)
        refused = await http.post(path, data=json.dumps({"text": LARGE}))
        assert (refused.status, "retry-after" in refused.headers) == (429, True)
        assert "max_upload_bytes" in await refused.text()


async def test_a_grpc_upload_counts_until_its_call_is_over_and_small_requests_pass():
    async with with_room_for_one() as (client, _):
        async with aclosing(client.run("test", task=LARGE)) as events:
            await anext(events)
            assert not await has_room(client)
            await client.create("test", task="Small", paused=True)
        while not await has_room(client):
            pass


async def test_an_http_upload_of_no_stated_size_counts_until_it_is_abandoned():
    async def half_a_body():
        yield b'{"text": "' + LARGE.encode()
        await asyncio.Event().wait()

    async with with_room_for_one() as (client, http):
        uploads = [asyncio.ensure_future(http.post(POST, data=half_a_body())) for _ in range(2)]
        (refused,), (under_way,) = await asyncio.wait(uploads, return_when=asyncio.FIRST_COMPLETED)
        assert refused.result().status == 429
        assert not await has_room(client)
        under_way.cancel()
        while not await has_room(client):
            pass
