"""Tools that are HTTP endpoints."""

import json

import pytest
from aiohttp import web

from nextspeaker import Engine, RefusedError
from support.conversations import bodies, graph_of, human, outline, play, settle
from support.model_server import CUT, Gate, calls
from support.remotes import QUICKLY, HttpService, status
from support.tool_use import use

ANY_ARGUMENTS = {"parameters_schema": {"type": "object"}}


@pytest.fixture
async def shop():
    async with HttpService() as service:
        service.will({"ok": True})
        yield service


def tool(shop, request="GET /orders/{number}", http=None, **keys):
    method, path = request.split()
    if "{number}" in path and "parameters" not in keys:
        keys["parameters"] = {"number": "string"}
    return {"http": {"method": method, "url": shop.url + path, **QUICKLY, **(http or {})}, **keys}


async def test_arguments_fill_the_path_and_then_the_query(engine, model, shop):
    parameters = {"number": "integer", "q": "string", "all": "boolean", "tag": "list of string"}
    entry = tool(shop, "get /é/{number}?v=2&find={q}", parameters=parameters, description="Finds")
    arguments = {"number": 7.0, "q": "a&v=3", "all": True, "tag": ["x y", "#"]}
    used = await use(engine, model, entry, arguments)
    [request] = shop.received
    assert request.target == "/%C3%A9/7?v=2&find=a%26v%3D3&all=true&tag=x%20y&tag=%23"
    assert (request.method, request.body, used.results) == ("GET", None, ['{"ok": true}'])
    assert (used.function["description"], used.properties.keys()) == ("Finds", parameters.keys())


async def test_the_rest_are_a_json_body_and_each_call_has_its_own_key(engine, model, shop):
    shop.will(None)
    entry = tool(shop, "POST /orders/{number}", parameters={"number": "string", "next": "number"})
    used = await use(engine, model, entry, *({"number": it, "next": 1.5} for it in "AB"))
    assert (shop.received[0].target, shop.received[0].body) == ("/orders/A", {"next": 1.5})
    assert len({it.headers["idempotency-key"] for it in shop.received}) == 2
    assert shop.received[0].headers["traceparent"].startswith("00-")
    assert shop.received[0].headers["nextspeaker-tenant"] == "default"
    assert used.results == ["HTTP 204"] * 2


async def test_an_argument_is_one_segment(engine, model, shop):
    segments = {
        "a/b": "a%2Fb",
        "//elsewhere": "%2F%2Felsewhere",
        "%2e%2e": "%252e%252e",
        "a?b=c#d": "a%3Fb%3Dc%23d",
        "@b:1": "%40b%3A1",
        "..;": "..%3B",
        "a\r\nb\\c": "a%0D%0Ab%5Cc",
        "．．": "%EF%BC%8E%EF%BC%8E",
        "{number}": "%7Bnumber%7D",
    }
    await use(engine, model, tool(shop), *({"number": it} for it in segments))
    assert [it.target for it in shop.received] == [f"/orders/{it}" for it in segments.values()]


async def test_arguments_that_climb_or_do_not_fit_are_not_sent(engine, model, shop):
    climbing = [{"number": it} for it in ("", ".", "..", "../admin", "a\\..\\b")]
    unfit = [{}, {"number": 1}, {"number": "A", "admin": True}]
    results = (await use(engine, model, tool(shop), *climbing, *unfit)).results
    assert all("part of a path" in it for it in results[:5])
    assert [it.startswith("Error: the arguments do not fit") for it in results[5:]] == [True] * 3
    assert shop.received == []


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_no_argument_overrides_the_urls_query(engine, model, shop, method):
    entry = tool(shop, f"{method} /orders?shop=1", **ANY_ARGUMENTS)
    used = await use(engine, model, entry, {"shop": 2}, {"SHOP[]": 2})
    assert used.results == ["Error: 'shop' cannot be set", "Error: 'SHOP[]' cannot be set"]
    assert shop.received == []


@pytest.mark.parametrize(
    ("method", "answer", "result"),
    [
        ("GET", status(404, "No such order"), "HTTP 404: No such order"),
        ("GET", status(429), "HTTP 429"),
        ("GET", status(500, "Oops"), "HTTP 500: Oops"),
        ("GET", status(302, Location="/admin"), "HTTP 302 (redirects are not followed)"),
        ("GET", status(200, "x" * 2**21), "HTTP 200, but the result is too large"),
        ("POST", status(503), "HTTP 503 (the call may have taken effect)"),
        ("POST", CUT, "the connection broke (ServerDisconnectedError); the call may have taken"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
async def test_a_failure_that_is_a_result(engine, model, shop, method, answer, result):
    shop.will(answer)
    used = await use(engine, model, tool(shop, f"{method} /orders"), {})
    assert used.results[0].startswith(f"Error: {result}")
    assert len(shop.received) == 1


async def test_a_slow_call_is_a_result(engine, model, shop):
    shop.will(lambda _: Gate().hold())
    used = await use(engine, model, tool(shop, "POST /orders", timeout=2), {})
    assert used.results == ["Error: no result within 2 s; it may yet take effect"]


async def test_a_call_that_is_safe_to_repeat_outlasts_an_outage(engine, model, shop):
    shop.will(status(503), CUT, {"ok": True})
    assert (await use(engine, model, tool(shop, "PUT /orders"), {})).results == ['{"ok": true}']
    assert len({it.headers["idempotency-key"] for it in shop.received}) == 1


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_an_outage_pauses_though_its_tries_would_outlast_the_timeout(
    engine, model, shop, method
):
    entry = tool(shop, f"{method} /orders", {"retries": 9, "retry_delay": "0.5s"}, timeout=3)
    await shop.stop()
    model.will(calls(("t", {})))
    events = await play(engine, graph_of({"a": {"tools": "t"}}, tools={"t": entry}))
    assert outline(events)[-1] == "paused (provider_unavailable)"
    assert bodies(events, "tool_returned") == []


async def test_a_retry_after_past_the_timeout_is_waited_for_in_a_pause(engine, model, shop):
    shop.will(status(503, **{"Retry-After": "9"}))
    model.will(calls(("t", {})))
    graph = graph_of({"a": {"tools": "t"}}, tools={"t": tool(shop, "GET /orders", timeout=5)})
    assert outline(await play(engine, graph))[-1] == "paused (provider_unavailable)"
    assert len(shop.received) == 1


async def test_an_approved_call_waits_for_a_server_that_is_down(engine, model, shop):
    entry = tool(shop, "POST /refunds/{number}", approve="boss")
    speakers = {"a": {"tools": "t"}, "boss": human()}
    model.will(calls(("t", {"number": ".."}), ("t", {"number": "A"})), "Done.")
    events = await play(engine, graph_of(speakers, tools={"t": entry}, transitions={"a": "END"}))
    approval = events[-1].waiting.approval
    assert (json.loads(approval.arguments), shop.received) == ({"number": "A"}, [])
    await shop.stop()
    await engine.decide_approval("c", approval.id, approved=True)
    assert outline(await settle(engine))[-1] == "paused (provider_unavailable)"
    await shop.start()
    await engine.resume("c")
    assert "a: Done." in outline(await settle(engine))
    assert [it.target for it in shop.received] == ["/refunds/A"]


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        (b"\x89PNG", "image/png"),
        (b"PK\x03\0", "application/zip"),
        (b"\xff\0\1\2", "application/octet-stream"),
    ],
)
async def test_bytes_are_an_attachment(engine, model, shop, body, media_type):
    shop.will(lambda _: web.Response(body=body, content_type=media_type))
    used = await use(engine, model, tool(shop, "GET /label"), {})
    [file] = bodies(used.events, "tool_returned")[0].attachments
    assert (file.media_type, file.size, file.tool) == (media_type, 4, "t")


async def test_text_of_no_stated_type_is_text(engine, model, shop):
    shop.will(lambda _: web.Response(body="Café".encode()))
    assert (await use(engine, model, tool(shop, "GET /label"), {})).results == ["Café"]


async def test_a_key_that_is_echoed_reaches_no_event_or_prompt(engine, model, shop, monkeypatch):
    monkeypatch.setenv("KEY", "Tr0ub4dor/3")
    shop.will(status(401, "Tr0ub4dor%2F3 is wrong"), status(200, '"Tr0ub4dor\\/3"'))
    entry = tool(shop, http={"api_key_env": "KEY"})
    used = await use(engine, model, entry, {"number": "A"}, {"number": "B"})
    assert shop.received[0].headers["authorization"] == "Bearer Tr0ub4dor/3"
    assert used.results == ["Error: HTTP 401: [key] is wrong", '"[key]"']
    assert "Tr0ub" not in repr((used.events, model.requests))


async def test_a_missing_key_is_refused_before_anything_is_stored(engine, shop):
    entry = tool(shop, http={"api_key_env": "NO_SUCH_KEY"})
    with pytest.raises(RefusedError, match="set NO_SUCH_KEY"):
        await engine.create(graph_of({"a": {"tools": "t"}}, tools={"t": entry}))


async def test_a_graph_cannot_go_round_an_offered_tools_approval(model, store, shop):
    config = {"tools": {"refund": tool(shop, "POST /refunds", approve="boss")}}
    tools = {"refund": "refund", "again": tool(shop, "POST /refunds/")}
    async with Engine(store, config=config) as engine:
        with pytest.raises(RefusedError, match="without its approval"):
            await engine.create(graph_of({"a": {"tools": [*tools]}, "boss": human()}, tools=tools))
