import asyncio
import io
import json
import re
import signal
import ssl
from contextlib import AsyncExitStack

import aiohttp
import pytest

from nextspeaker import Engine
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import graph_of, human, models, play
from support.credentials import SECRET, api_key, token, write_certificates
from support.model_server import Gate, says
from support.processes import nextspeaker

PAIR = graph_of({"a": ["One."], "b": ["Two. TERMINATE"]})
GET = RPCS["GetConversation"].path
EVENTS = "/v1/conversations/c/events"


@pytest.fixture
async def serve(model, store):
    """Starts a server that has the conversation "c"."""
    async with AsyncExitStack() as stack:

        async def start(graph=PAIR, tenant="default", **config):
            engine = Engine(store, graphs=[graph], config=config)
            addresses = await stack.enter_async_context(
                serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
            )
            await (play if graph is PAIR else Engine.create)(
                engine.for_tenant(tenant), graph, conversation_id="c"
            )
            return await stack.enter_async_context(aiohttp.ClientSession(addresses.http))

        yield start


async def frames(response):
    while frame := await response.content.readuntil(b"\n\n"):
        yield dict(line.split(": ", 1) for line in frame.decode().strip().split("\n"))


async def test_every_unary_rpc_has_a_route(serve):
    http = await serve()
    for rpc in RPCS.values():
        response = await http.post(rpc.path, json={})
        has_none = (await response.json()).get("reason") == "NO_ROUTE"
        assert has_none == rpc.descriptor.server_streaming
    for spelling in ("conversation_id", "conversationId"):
        answer = await (await http.post(GET, json={spelling: "c"})).json()
        assert (answer["status"], answer["last_seq"]) == ("STATUS_ENDED", "5")


async def test_events_are_what_json_prints_and_resume_from_last_event_id(serve, store):
    http = await serve()
    printed = (await nextspeaker("show", "c", "--json", "--store", store)).out.splitlines()
    expected = [{"id": str(seq), "data": line} for seq, line in enumerate(printed, 1)]
    assert [it async for it in frames(await http.get(EVENTS))] == expected
    again = await http.get(f"{EVENTS}?after_seq=1", headers={"last-event-id": "3"})
    assert [it async for it in frames(again)] == expected[3:]
    assert (await http.get(EVENTS, headers={"last-event-id": "5"})).status == 204


async def test_deltas_are_live_and_have_no_id_and_a_late_error_is_an_event(serve, model):
    model.will(says("So far", Gate()))
    http = await serve(graph_of(models("a")))
    stream = frames(await http.get(f"{EVENTS}?after_seq=1&follow=true"))
    delta = await anext(stream)
    assert (list(delta), json.loads(delta["data"])["delta"]["text"]) == (["data"], "So far")
    await http.post(RPCS["DeleteConversation"].path, json={"conversation_id": "c"})
    (last,) = [it async for it in stream]
    assert (last["event"], json.loads(last["data"])["code"]) == ("error", "NOT_FOUND")


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        (GET, b"{nope", 400, "not a GetConversationRequest"),
        (GET, b"[]", 400, "must be a JSON object"),
        (GET, b"null", 400, "must be a JSON object"),
        (GET, b'{"conversation": "c"}', 400, "did you mean 'conversation_id'"),
        (GET, None, 405, "does not take GET"),
        (RPCS["RunConversation"].path, b"{}", 404, "use CreateConversation"),
        (RPCS["CreateConversation"].path, b'{"conversation_id": ".."}', 400, "cannot be '..'"),
        ("/console/nope.js", None, 404, "nothing at '/console/nope.js'"),
        (GET, b"\xff", 400, "not a GetConversationRequest"),
        (GET, b'{"id": "c"}', 400, "unknown field 'id'"),
        (GET, b'{"conversation_id": "x"}', 404, "no conversation 'x'"),
        (GET, 7_000_000, 413, "input_limits.message_bytes"),
        (RPCS["PauseConversation"].path, b'{"conversation_id": "c"}', 400, "has ended"),
        (f"{EVENTS}?after_seq=x", None, 400, "must be an event's seq"),
        (f"{EVENTS}?after_seq=9", None, 400, "the last event is 5"),
        (f"{EVENTS}?viewer=x", None, 400, "unknown viewer 'x'"),
        (f"{EVENTS}?folow=1", None, 400, "did you mean 'follow'"),
        ("/v1/conversations/x/events", None, 404, "no conversation 'x'"),
    ],
)
async def test_bad_input_gets_its_status_and_its_cause(serve, path, body, status, words):
    http = await serve()
    data = io.BytesIO(b" " * body) if isinstance(body, int) else body
    response = await http.request("POST" if body else "GET", path, data=data)
    assert response.status == status
    assert re.search(words, (await response.json())["message"])


async def test_hanging_up_in_mid_body_is_not_the_servers_failure(servers):
    server = await servers.start("--http", "127.0.0.1:0")
    reader, writer = await asyncio.open_connection(*server.url.removeprefix("http://").split(":"))
    head = f"POST {GET} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\nexpect: 100-continue"
    writer.write(f"{head}\r\n\r\n".encode())
    assert b"100 Continue" in await reader.readline()
    writer.close()
    await server.stop(signal.SIGTERM)
    assert "ClientDisconnect" not in str(server.logs)


async def test_a_graph_is_laid_out_once_and_in_another_process(serve, monkeypatch):
    http, started, start = await serve(), [], asyncio.create_subprocess_exec
    monkeypatch.setattr("pygraphviz.AGraph", None)
    monkeypatch.setattr(
        "asyncio.create_subprocess_exec",
        lambda *it, **keys: started.append(it) or start(*it, **keys),
    )
    requests = [http.get("/console/drawing?conversation_id=c") for _ in range(3)]
    for response in await asyncio.gather(*requests):
        assert ">END</text>" in (await response.json())["svg"]
    assert len(started) == 1


async def test_a_layout_that_takes_too_long_is_given_up(serve, monkeypatch):
    monkeypatch.setattr("nextspeaker_service.doors.console.drawings._LAYOUT_SECONDS", 0)
    response = await (await serve()).get("/console/drawing?conversation_id=c")
    assert (await response.json())["svg"] == ""


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "chat.example", "origin": "https://chat.example"}, 200),
        ({"origin": "https://app.example"}, 200),
    ],
    ids=str,
)
async def test_another_sites_page_cannot_drive_it(serve, headers, status):
    http = await serve(server={"hosts": "chat.example", "origins": "https://app.example"})
    response = await http.post(GET, json={"conversation_id": "c"}, headers=headers)
    stream = await http.get(EVENTS, headers=headers)
    assert (response.status, stream.status) == (status, status)
    is_listed = headers["origin"] == "https://app.example"
    assert ("access-control-allow-origin" in response.headers) == is_listed
    preflight = await http.options(
        GET, headers={**headers, "access-control-request-method": "POST"}
    )
    assert preflight.ok == is_listed


@pytest.mark.parametrize("header", ["tracestate", "baggage", "b3", "cache-control"])
async def test_a_listed_page_may_send_any_header(serve, header):
    http = await serve(server={"origins": "https://app.example"})
    asking = {"access-control-request-method": "POST", "access-control-request-headers": header}
    allowed = await http.options(GET, headers={"origin": "https://app.example", **asking})
    assert allowed.ok
    assert header in allowed.headers["access-control-allow-headers"]
    assert not (await http.options(GET, headers={"origin": "https://other.example", **asking})).ok


async def test_the_same_access_rules_hold_over_tls(serve, store, monkeypatch):
    monkeypatch.setenv("JWT_SECRET", SECRET)
    auth = {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}
    http = await serve(
        graph_of({"me": human()}), "acme", auth=auth, server={"tls": write_certificates()}
    )
    trusted = ssl.create_default_context(cafile="ca.pem")

    async def statuses(bearer):
        options = {"headers": {"authorization": f"Bearer {bearer}"}, "ssl": trusted}
        return [
            (await http.post(GET, json={"conversation_id": "c"}, **options)).status,
            (await http.get(EVENTS, **options)).status,
            (await http.get("/console/drawing?conversation_id=c", **options)).status,
        ]

    assert await statuses("") == [401, 401, 401]
    assert await statuses(token()) == [200, 200, 403]
    assert await statuses(await api_key(store)) == [200, 403, 200]
    assert await statuses(await api_key(store, "other", admin=True)) == [404, 404, 404]
