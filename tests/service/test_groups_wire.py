"""Groups, and people who cut in, as clients see them."""

import asyncio

import aiohttp
import pytest

from nextspeaker import AbortedError, Engine
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import bodies, collect, first, graph_of, human, models, settle, yaml_of
from support.group_graphs import group
from support.http_client import HttpClient
from support.model_server import Gate, Refusal, says
from support.postgres import free_port


@pytest.fixture
async def doors(model, store):
    engine = Engine(store)
    async with (
        serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses,
        Client(addresses.grpc) as over_grpc,
        HttpClient(addresses.http) as over_http,
    ):
        yield engine, over_grpc, over_http, addresses.http


async def test_the_events_of_groups_and_of_cutting_in_are_the_same_through_each_door(doors, model):
    engine, client, http, _ = doors
    model.will_as("lead", says("Let me", Gate()), says("Again", Gate()), "Over to the panel.")
    model.will_as("a", "Fine.")
    model.will_as("b", Refusal(400))
    speakers = {
        **models("lead", "a", "b"),
        "panel": group("a", "b", "signer", join=2),
        "signer": human(output={"ok": "boolean"}),
        "rude": human(when_busy="interrupt"),
        "polite": human(when_busy="queue"),
    }
    edges = {"lead": "panel", "panel": "polite", "polite": "rude", "rude": "lead"}
    await client.put_graph(yaml_of(speakers, transitions=edges))
    await client.create("test", conversation_id="c")
    await first(client.watch("c"), "delta")
    await http.post("c", "Later.", speaker="polite")
    await http.post("c", "Now.", speaker="rude")
    await first(client.watch("c"), "delta")
    await http.take_over("c", "Bo", ["lead"])
    assert await http.get("c") == await client.get("c") == await engine.get("c")
    await http.hand_back("c")
    await settle(client)
    assert await http.list_messages("c") == await engine.list_messages("c")
    await client.post("c", speaker="signer", author="Cy", data={"ok": True})

    log = await settle(engine)
    assert await settle(client) == await settle(http) == log
    assert {event.kind for event in log} >= {
        *("members_asked", "member_waiting", "member_replied", "member_failed", "joined"),
        *("post_queued", "interrupted", "taken_over", "handed_back"),
    }
    for door in (client, http):
        (panel,) = (it for it in (await door.get_graph("test")).speakers if it.members)
        assert panel.members == ("a", "b", "signer")


async def busy(engine, model):
    """A model is speaking, to a seat that rejects posts meanwhile."""
    model.will(says(gate := Gate(), "First."), "Second.")
    graph = graph_of({"bot": {}, "me": human(when_busy="reject")})
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    return gate


async def test_a_rejected_post_is_aborted_and_may_be_sent_again_with_its_id(doors, model):
    engine, client, _, url = doors
    gate = await busy(engine, model)
    with pytest.raises(AbortedError) as raised:
        await client.post("c", "Hello?", request_id="r")
    assert (raised.value.reason, raised.value.details) == ("BUSY", {"speaker": "bot"})
    async with aiohttp.ClientSession(url) as http:
        body = {"conversation_id": "c", "text": "Hello?"}
        response = await http.post(RPCS["PostMessage"].path, json=body)
        error = await response.json()
    assert (response.status, error["code"], error["reason"]) == (409, "ABORTED", "BUSY")

    gate.open()
    assert [it.text for it in bodies(await settle(client), "message")] == ["First."]
    await client.post("c", "Hello?", request_id="r")
    await settle(client)
    assert [it.text for it in await client.list_messages("c")] == ["First.", "Hello?", "Second."]


async def test_ask_waits_for_a_seat_that_rejects_posts(doors, model):
    engine, client, *_ = doors
    gate, watch = await busy(engine, model), client.watch
    client.watch = lambda *args, **options: gate.open() or watch(*args, **options)
    assert (await client.ask("test", "Hello?", conversation_id="c")).text == "Second."


async def test_ask_does_not_keep_trying_while_a_pause_keeps_it_busy(doors, model):
    engine, client, *_ = doors
    await busy(engine, model)
    await client.pause("c")
    with pytest.raises(AbortedError, match="has the floor"):
        await client.ask("test", "Hello?", conversation_id="c")


async def test_a_member_that_is_answered_twice_refuses_the_late_answer(client):
    await client.put_graph(yaml_of({"board": group("a", "b"), "a": human(), "b": human()}))
    turn = (await client.create("test", conversation_id="c")).turns + 1
    await settle(client)
    await client.post("c", "Yes.", speaker="a", expected_turn=turn)
    with pytest.raises(AbortedError) as raised:
        await client.post("c", "No.", speaker="a", expected_turn=turn)
    assert (raised.value.reason, await client.list_messages("c")) == ("WRONG_TURN", [])


def previews(events):
    """What a watcher has on screen for each speaker, from the deltas alone."""
    shown = {}
    for delta in bodies(events, "delta"):
        attempt, text = shown.get(delta.speaker, (0, ""))
        assert delta.attempt >= attempt
        shown[delta.speaker] = delta.attempt, text * (attempt == delta.attempt) + delta.text
    return {speaker: text for speaker, (_, text) in shown.items()}


async def test_a_client_that_resumes_voids_the_preview_of_each_member(servers, model):
    listen, gates = ("--listen", f"127.0.0.1:{free_port()}"), {"a": Gate(), "b": Gate()}
    model.will_as("a", says("Lost", Gate()), says("Found", gates["a"], " a."))
    # Attempts of the two differ, since b's first words turn out to be reasoning.
    hidden = Gate()
    model.will_as("b", says("Hm", hidden, "</think>Lost", Gate()), says("Found", gates["b"], " b."))
    server, events = await servers.start(*listen), []
    await server.client.put_graph(yaml_of({"panel": group("a", "b"), **models("a", "b")}))
    async with Client(server.address) as client:
        stream = client.run("test")

        async def read_until(**wanted):
            while previews(events) != wanted:
                async with asyncio.timeout(30):
                    events.append(await anext(stream))

        await read_until(a="Lost", b="Hm")
        hidden.open()
        await read_until(a="Lost", b="Lost")
        await server.stop()
        await servers.start(*listen)
        await read_until(a="Found", b="Found")
        for gate in gates.values():
            gate.open()
        events += await collect(stream)
    assert previews(events) == {"a": "Found a.", "b": "Found b."}
