"""Thousands of calls that arrive together, as after a restart."""

import asyncio
import resource
import signal
from collections import Counter
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import grpc
import pytest

from nextspeaker import Engine
from nextspeaker_protos.v1.conversations_pb2 import (
    GetConversationRequest,
    WatchConversationRequest,
)
from nextspeaker_protos.v1.conversations_pb2_grpc import ConversationServiceStub
from nextspeaker_service.server import lifetime
from support.conversations import graph_of, human, yaml_of

WATCH = WatchConversationRequest(conversation_id="c", follow=True)


async def codes_of(calls):
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    return Counter(it.code().name if isinstance(it, Exception) else "OK" for it in outcomes)


async def with_a_conversation(server):
    await server.client.put_graph(yaml_of({"a": human()}))
    await server.client.create("test", conversation_id="c")
    return server


@pytest.mark.parametrize("kind", ["watch", "get"])
async def test_4000_calls_at_once_are_all_served(servers, kind):
    server = await with_a_conversation(await servers.start())
    async with grpc.aio.insecure_channel(server.address) as channel:
        stub = ConversationServiceStub(channel)
        await stub.GetConversation(get := GetConversationRequest(conversation_id="c"))
        server.process.send_signal(signal.SIGSTOP)  # so that they are all there when it looks
        calls = [
            stub.WatchConversation(WATCH) if kind == "watch" else stub.GetConversation(get)
            for _ in range(4000)
        ]
        await asyncio.sleep(0)
        server.process.send_signal(signal.SIGCONT)
        assert await codes_of(it.read() if kind == "watch" else it for it in calls) == {"OK": 4000}


async def test_calls_past_the_servers_cap_are_exhausted(store, monkeypatch):
    monkeypatch.setattr(lifetime, "_MOST_CALLS", 50)
    async with (
        lifetime.serving(engine := Engine(store), "127.0.0.1:0") as at,
        grpc.aio.insecure_channel(at.grpc) as channel,
    ):
        await engine.create(graph_of({"a": human()}), conversation_id="c")
        calls = [ConversationServiceStub(channel).WatchConversation(WATCH) for _ in range(200)]
        assert await codes_of(it.read() for it in calls) == {"OK": 50, "RESOURCE_EXHAUSTED": 150}


async def test_more_http_streams_are_served_than_the_open_files_that_it_started_with(servers):
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, usual[1]))
    try:
        server = await with_a_conversation(await servers.start("--http", "127.0.0.1:0"))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)

    async def status_of_a_stream():
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(server.url).port)
        stack.callback(writer.close)
        writer.write(b"GET /v1/conversations/c/events?follow HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n")
        return await reader.readline()

    async with AsyncExitStack() as stack:
        statuses = await asyncio.gather(*(status_of_a_stream() for _ in range(500)))
    assert set(statuses) == {b"HTTP/1.1 200 OK\r\n"}
