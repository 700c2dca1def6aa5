"""The feed and webhooks through gRPC, HTTP and the command line."""

import asyncio
import json
from contextlib import aclosing
from pathlib import Path

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from nextspeaker import Engine, OutOfRangeError, PermissionDeniedError
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import collect, graph_of, human, play, until, yaml_of
from support.credentials import SECRET, api_key, token
from support.processes import nextspeaker
from support.receiver import answering
from support.stores import with_each_store

DESK = graph_of({"me": human()}, name="desk")


@pytest.fixture
async def served(store, monkeypatch):
    """The tenant "acme" has the waiting conversations "c" and "d", and "rival" has one too."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    config = {"auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}}
    engine = Engine(store, config=config)
    async with serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses:
        await play(engine.for_tenant("rival"), DESK, conversation_id="r")
        for name in "cd":
            await play(engine.for_tenant("acme"), DESK, conversation_id=name, labels={"of": name})
        yield engine.for_tenant("acme"), *addresses


async def test_client_gives_what_engine_does(served, store):
    engine, address, _ = served
    async with Client(address, token=await api_key(store)) as client:
        for options in [{}, {"cursor": "1"}, {"labels": {"of": "d"}}, {"graph": "desk"}]:
            expected = await collect(engine.watch_feed(**options))
            assert await collect(client.watch_feed(**options)) == expected != []
        with pytest.raises(OutOfRangeError):
            await collect(client.watch_feed("5"))


@pytest.mark.parametrize(("conversations", "seen"), [("*", "ccdd"), (["d", "r"], "dd")])
async def test_staff_read_of_their_conversations_and_customers_of_none(served, conversations, seen):
    _, address, url = served
    async with Client(address, token=token(conversations=conversations, staff=True)) as staff:
        items = await collect(staff.watch_feed())
    assert [(it.conversation_id, it.labels) for it in items] == [(it, {"of": it}) for it in seen]
    async with Client(address, token=token(conversations=conversations)) as customer:
        with pytest.raises(PermissionDeniedError, match="for staff"):
            await collect(customer.watch_feed())
    async with aiohttp.ClientSession(url) as http:
        assert (await http.get("/v1/feed")).status == 401
        headers = {"authorization": f"Bearer {token(conversations=conversations)}"}
        assert (await http.get("/v1/feed", headers=headers)).status == 403


async def test_over_http_it_is_server_sent_events(served, store):
    engine, _, url = served

    async def frame(response):
        lines = (await response.content.readuntil(b"\n\n")).decode().strip().split("\n")
        fields = dict(line.split(": ", 1) for line in lines)
        item = json.loads(fields["data"])
        assert fields["id"] == item["cursor"]
        return item["conversation_id"], item["change"]

    key = {"authorization": f"Bearer {await api_key(store)}"}
    async with aiohttp.ClientSession(url, headers=key) as http:
        response = await http.get("/v1/feed?labels[of]=d&graph=desk&cursor=3")
        assert await frame(response) == ("d", "FEED_CHANGE_WAITING")
        assert await response.read() == b""
        async with http.get("/v1/feed?follow&cursor=1", headers={"last-event-id": "4"}) as response:
            await engine.cancel("c")
            assert await frame(response) == ("c", "FEED_CHANGE_ENDED")
        for options, cause in {
            "cursor=99": "past the end",
            "cursor=x": "cursor must be",
            "folow=1": "did you mean 'follow'",
            "follow=maybe": "true or false",
            "labels[of]=": "the label 'of'",
            "labels=of": "labels[NAME]",
        }.items():
            refused = await http.get(f"/v1/feed?{options}")
            assert (refused.status, cause in (await refused.json())["message"]) == (400, True)


async def test_a_client_that_follows_goes_on_across_a_restart(servers, store):
    server = await servers.start()
    await server.client.put_graph(yaml_of({"me": human()}))
    async with Client(server.address) as client, aclosing(client.watch_feed(follow=True)) as items:
        await play(client, "test")
        assert [(await anext(items)).change for _ in range(2)] == ["started", "waiting"]
        await server.stop()
        async with Engine(store) as engine:
            await engine.cancel("c")
        await servers.start("--listen", server.address)
        assert (await anext(items)).change == "ended"


async def test_the_command_prints_lines_or_json(engine, store):
    await play(engine, DESK, labels={"of": "c"})
    await play(engine, DESK, conversation_id="d")
    lines, objects = await asyncio.gather(
        nextspeaker("feed", "--store", store, "--label", "of=c"),
        nextspeaker("feed", "--store", store, "--cursor", "3", "--json"),
    )
    assert [[words[0], *words[3:]] for words in map(str.split, lines.out.splitlines())] == [
        ["1", "started", "c", "desk", "of=c"],
        ["2", "waiting", "c", "desk", "of=c"],
    ]
    assert json.loads(objects.out)["cursor"] == "4"


@with_each_store
async def test_an_operator_sees_the_lag_and_has_changes_sent_again(servers, store, receiver):
    hook = receiver.config(name="crm", events=["waiting", "ended"])
    config = {"webhooks": [hook], "telemetry": {"metrics": "127.0.0.1:0"}}
    Path("config.yaml").write_text(json.dumps(config))
    server = await servers.start("--config", "config.yaml")
    (metrics,) = [line["url"] for line in server.logs if line["event"] == "metrics"]

    async def lag_becomes(condition):
        async with aiohttp.ClientSession() as http:
            while True:
                for family in text_string_to_metric_families(
                    await (await http.get(metrics)).text()
                ):
                    for name, labels, value, *_ in family.samples:
                        if name == "nextspeaker_webhook_lag_seconds" and condition(value):
                            return labels
                await asyncio.sleep(0.1)

    async def standing(condition):
        while True:
            found = json.loads((await nextspeaker("webhooks", "--store", store, "--json")).out)
            if condition(found):
                return found

    receiver.answer = answering(502)
    await server.client.put_graph(yaml_of({"me": human()}))
    await play(server.client, "test")
    await server.client.cancel("c")
    assert await lag_becomes(lambda it: it > 0) == {"tenant": "default", "receiver": "crm"}
    behind = await standing(lambda it: it["last_error"])
    assert (behind["cursor"], behind["owed"], behind["last_error"]) == ("1", 2, "it answered 502")
    assert behind["lag_seconds"] > 0

    receiver.answer = receiver.accept
    await lag_becomes(lambda it: it == 0)
    table = await nextspeaker("webhooks", "--store", store, "--config", "config.yaml")
    assert table.out.splitlines()[1].split()[:5] == ["crm", "default", "3", "0", "0:00:00"]

    resent = await nextspeaker("webhooks", "crm", "--store", store, "--resend-after", "2")
    assert resent.out == "A server will now send 1 change to crm.\n"
    await until(lambda: len(receiver.taken) == 3)
    assert receiver.by_conversation() == {"c": ["waiting", "ended", "ended"]}
    assert receiver.ids[-1] == receiver.ids[-2]


async def test_the_command_names_what_is_wrong(store, receiver):
    hooks = [receiver.config(name="crm"), receiver.config(name="audit")]
    async with Engine(store, config={"webhooks": hooks}):
        pass
    cases = {
        ("crn",): "no receiver 'crn'; the store has: audit, crm",
        ("--resend-after", "0"): "say which one receiver",
        ("crm", "--resend-after", "1"): "past the end",
    }
    for flags, cause in cases.items():
        result = await nextspeaker("webhooks", "--store", store, *flags)
        assert (result.code, cause in result.err) == (2, True), result
