"""What opening an HTTP event stream costs, and how it is refused."""

from contextlib import asynccontextmanager

import aiohttp
import pytest

from nextspeaker import Engine
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of, human
from support.stores import on_both_stores

pytestmark = on_both_stores

EVENTS = "/v1/conversations/c/events"


@asynccontextmanager
async def capped(store, **caps):
    engine = Engine(store, config={"tenants": {"default": caps}})
    async with (
        serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses,
        aiohttp.ClientSession(addresses.http) as http,
    ):
        await engine.create(graph_of({"me": human()}), conversation_id="c")
        yield http


@pytest.mark.parametrize(
    ("path", "status", "shown"),
    [
        (EVENTS, 200, '"waiting"'),
        (f"{EVENTS}?after_seq=99", 400, "OUT_OF_RANGE"),
        (f"{EVENTS}?viewer=nobody", 400, "INVALID_ARGUMENT"),
        ("/v1/conversations/other/events", 404, "NOT_FOUND"),
    ],
)
async def test_it_counts_as_one_call_whatever_comes_of_it(store, path, status, shown):
    async with capped(store, requests_per_second=0.001) as http:  # room for one
        response = await http.get(path)
        assert response.status == status
        assert shown in await response.text()
        refused = await http.get(path)
        assert refused.status == 429
        assert "retry-after" in refused.headers


async def test_one_watcher_too_many_gets_a_status(store):
    async with capped(store, max_watchers=1) as http:
        async with http.get(f"{EVENTS}?follow=true") as watching:
            await watching.content.readline()
            refused = await http.get(EVENTS)
            assert refused.status == 429
            assert (await refused.json())["details"]["cap"] == "max_watchers"
        while (await http.get(EVENTS)).status == 429:
            pass
