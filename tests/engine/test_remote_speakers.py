"""Speakers in another process, over HTTP and gRPC."""

import asyncio
import base64
import dataclasses
import gzip
import html
import itertools
import json
import re
import socket
import sys
from contextlib import aclosing
from functools import partial
from pathlib import Path
from urllib.parse import quote

import grpc
import pytest
import trustme
from aiohttp import web
from structlog.testing import capture_logs

from nextspeaker import Attachment, Engine, Message, RefusedError, Turn
from nextspeaker_protos.v1 import events_pb2, speakers_pb2
from support.conversations import (
    bodies,
    collect,
    first,
    graph_of,
    human,
    outline,
    play,
    settle,
    shown,
    until,
)
from support.model_server import CUT, Gate
from support.remotes import GrpcService, HttpService, status

Code = grpc.StatusCode
KEY = 'sk/Tr0ub4dor+3"x'
TRACEPARENT = re.compile("00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-01")
TURN_FIELDS = {it.name for it in dataclasses.fields(Turn)} - {"_reader"}
SMALL_LIMITS = {"message_bytes": 1000, "attachment_bytes": 1000, "variables_bytes": 1000}


@pytest.fixture
async def http():
    async with HttpService() as service:
        yield service


@pytest.fixture
async def rpc():
    async with GrpcService() as service:
        yield service


@pytest.fixture(params=[HttpService, GrpcService])
async def remote(request):
    async with request.param() as service:
        yield service


@pytest.fixture
async def strict_engine(store):
    async with Engine(store, config={"input_limits": SMALL_LIMITS}) as engine:
        yield engine


def alone(speaker, **keys):
    return graph_of({"r": speaker}, **keys)


def with_choice(speaker, **keys):
    speakers = {"r": speaker, "a": ["A."], "b": ["B."], "c": ["C."]}
    routing = {"on_illegal": "stop", "on_missing": "stop"}
    return graph_of(speakers, transitions={"r": ["a", "b"], "a": "c"}, routing=routing, **keys)


async def fails_and_resumes(engine, service, cause, **keys):
    """With one call, and nothing stored. Once the remote is mended, the same turn is taken."""
    events = await play(engine, alone(service.speaker(**keys), variables={"n": 0, "m": 0}))
    assert outline(events) == ["paused (speaker_failed)"]
    assert cause in events[-1].paused.detail
    assert len(service.received) <= 1
    service.will(service.says("Mended."))
    await engine.resume("c")
    assert outline(await settle(engine))[2:] == ["r: Mended.", "ended (completed)"]
    assert len({it.headers["idempotency-key"] for it in service.received}) == 1


async def test_an_answer_speaks_routes_and_sets(engine, remote):
    remote.will(remote.says("It is 3. NEXT: a", next="b", variables={"n": 3}))
    events = await play(engine, with_choice(remote.speaker(sets="n"), variables={"n": 0}))
    assert outline(events)[:2] == ["r: It is 3.", "r -> b (hint)"]
    assert repr(bodies(events, "message")[0].variables) == "{'n': 3}"
    assert shown(events)[0] == "It is 3."


async def test_next_cannot_leave_the_graph(engine, remote):
    remote.will(remote.says("Hi.", next="c"))
    events = await play(engine, with_choice(remote.speaker()))
    assert outline(events) == ["r: Hi.", "r -x c (no_edge)", "ended (no_handoff)"]


async def test_no_answer_passes(engine, remote):
    remote.will(None)
    assert outline(await play(engine, alone(remote.speaker())))[0] == "r passed"


async def test_data_must_fit_the_output(engine, remote):
    speaker = remote.speaker(output={"n": "integer", "sizes": "list of integer"}, sets="n")
    data = {"n": 2, "sizes": [1]}
    remote.will(remote.says("", data={"n": "two"}), remote.says("Two.", data=data))
    events = await play(engine, alone(speaker, variables={"n": 0}))
    assert "does not fit the output of 'r'" in events[-1].paused.detail
    await engine.resume("c")
    [message] = bodies(await settle(engine), "message")
    assert (message.text, message.variables) == ("Two.", {"n": 2})
    assert json.dumps(message.data, sort_keys=True) == json.dumps(data)


async def test_an_answer_may_have_files(engine, remote):
    data = b"\x89PNG" if isinstance(remote, GrpcService) else base64.b64encode(b"\x89PNG").decode()
    remote.will(remote.says("See.", attachments=[{"name": "a.png", "data": data}]))
    [file] = bodies(await play(engine, alone(remote.speaker())), "message")[0].attachments
    assert file.media_type == "image/png"
    assert (await engine.get_attachment("c", file.id)).data == b"\x89PNG"


async def told_by_a_person(engine, remote):
    remote.will(None)
    speakers = {
        "secret": {"kind": "script", "replies": "Psst.", "audience": "me"},
        "me": human(),
        "r": remote.speaker(),
    }
    graph = graph_of(speakers, transitions={"secret": "me", "me": "r"}, variables={"n": 1})
    await play(engine, graph, task="Count.")
    await engine.post("c", "Hi.", attachments=[Attachment("a.txt", data=b"abc")])
    await settle(engine)
    return remote.received[0].body


async def test_the_json_has_every_field_and_only_what_the_speaker_hears(engine, http):
    turn = await told_by_a_person(engine, http)
    assert turn.keys() == TURN_FIELDS
    assert (turn["number"], turn["task"], turn["variables"]) == (3, "Count.", {"n": 1})
    assert (turn["allowed"], turn["passages"]) == (["END"], [])
    [message] = turn["messages"]
    assert message.keys() == set(Message.__struct_fields__)
    assert (message["role"], message["text"], message["data"]) == ("human", "Hi.", {})
    assert (message["attachments"][0]["size"], message["usage"]["cost"]) == (3, 0)
    assert http.received[0].headers["content-type"] == "application/json"


async def test_the_request_has_every_field_and_only_what_the_speaker_hears(engine, rpc):
    turn = await told_by_a_person(engine, rpc)
    assert set(speakers_pb2.TakeTurnRequest.DESCRIPTOR.fields_by_name) == TURN_FIELDS
    assert (turn.number, turn.task, turn.variables["n"], turn.allowed) == (3, "Count.", 1, ["END"])
    [message] = turn.messages
    assert (message.role, message.text) == (events_pb2.ROLE_HUMAN, "Hi.")
    assert message.attachments[0].size == 3


async def test_it_is_sent_the_last_fifty_messages_unless_memory_says_otherwise(engine, http):
    http.will({"text": "Again."})
    keys = {"transitions": {"r": "r"}, "limits": {"max_turns": 53}}
    for memory, wanted in ((None, 50), ("full", 52)):
        await play(engine, alone(http.speaker(memory=memory), **keys), conversation_id=f"c{wanted}")
        assert len(http.received[-1].body["messages"]) == wanted


async def test_it_is_sent_passages_and_may_cite_them(engine, remote):
    await engine.put_document("help", "refunds", text="Refunds take five days.")
    remote.will(remote.says("Five days [1]."))
    graph = alone(remote.speaker(knowledge="help"), knowledge={"help": {}}, task="Refunds?")
    [message] = bodies(await play(engine, graph), "message")
    assert "five days" in str(remote.received[0].body)
    assert [it.document_id for it in message.sources] == ["refunds"]


async def test_each_turn_has_its_own_key_and_shares_a_connection(engine, remote):
    remote.will(remote.says("Again."))
    await play(engine, alone(remote.speaker(), transitions={"r": "r"}, limits={"max_turns": 3}))
    headers = [it.headers for it in remote.received]
    assert len({it["idempotency-key"] for it in headers}) == 3
    assert headers[0]["idempotency-key"] in str(remote.received[0].body)
    assert all(TRACEPARENT.fullmatch(it["traceparent"]) for it in headers)
    assert "authorization" not in headers[0]
    assert len({it.peer for it in remote.received}) == 1


async def test_a_remote_that_is_down_pauses_and_is_resumed_unasked(store, remote):
    remote.will(remote.says("Back."))
    await remote.stop()
    async with Engine(store, recover=True) as engine:
        paused = await first(engine.run(alone(remote.speaker()), conversation_id="c"), "paused")
        assert paused.reason == "provider_unavailable"
        assert paused.detail.startswith("remote speaker 'r' failed (3 tries): ")
        await remote.start()
        assert (await first(engine.watch("c", follow=True), "message")).text == "Back."


@pytest.mark.parametrize("outage", [CUT, status(500), status(503), status(408), status(429)])
async def test_an_outage_is_tried_again_with_the_same_key(engine, http, outage):
    http.will(outage, outage, {"text": "Back."})
    assert outline(await play(engine, alone(http.speaker())))[0] == "r: Back."
    assert len({it.headers["idempotency-key"] for it in http.received}) == 1


async def test_a_long_retry_after_is_waited_for_in_a_pause(engine, http):
    http.will(status(429, **{"Retry-After": "3600"}))
    event = (await play(engine, alone(http.speaker())))[-1]
    assert (event.paused.reason, len(http.received)) == ("provider_unavailable", 1)
    assert round((event.paused.retry_time - event.time).total_seconds() / 3600) == 1


def compressed(data):
    return lambda _: web.Response(body=data, headers={"content-encoding": "gzip"})


def endless(piece, pause):
    async def answer(request):
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(piece)
            await asyncio.sleep(pause)

    return answer


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (status(404, "No such route"), "HTTP 404: No such route"),
        (status(307, Location="/elsewhere"), "HTTP 307 (redirects are not followed)"),
        (
            status(200, "<html>"),
            "not JSON: JSON is malformed: invalid character (byte 0), in <html>",
        ),
        (status(200, r'{"text": "\ud83d and more"}'), "surrogate"),
        (lambda _: web.Response(body='{"text": "é"}'.encode("latin-1")), "not in UTF-8"),
        (status(200), "to pass, answer with 204"),
        (status(200, '{"data": ' + "[" * 3000), "not JSON"),
        (["Hi."], "Expected `object`, got `array`"),
        ({"text": 3}, "at `$.text`"),
        ({"variables": []}, "at `$.variables`"),
        ({"attachments": [{"data": "?"}]}, "base64"),
        ({"txet": "Hi."}, "has none of text, next"),
        ({"error": "Boom", "data": None}, "has none of text, next"),
        ({"txt": "Hi.", "next": "END"}, "misspells 'text'"),
        ({"text": "Hi.", "Next": "END"}, "misspells 'next'"),
        ({"text": "Hi.", "variable": {"n": 1}}, "misspells 'variables'"),
        ({"text": "Hi.", "variables": {"m": 1}}, "may not set 'm'"),
        ({"variables": {"n": "many"}}, "variable 'n' cannot take that value"),
        ({"data": {"ok": True}}, "has no `output`"),
        ({"text": "x" * 1001}, "input_limits.message_bytes is 1,000"),
        (endless(b" " * 4096, 0), "too large"),
        (compressed(gzip.compress(b" " * 2**24)), "too large"),
        (compressed(b"not gzip"), "not compressed in the way that it says"),
    ],
)
async def test_a_bad_http_answer_fails_and_loses_nothing(strict_engine, http, answer, cause):
    http.will(answer)
    await fails_and_resumes(strict_engine, http, cause, sets="n")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([(Code.INVALID_ARGUMENT, "No such order")], "gRPC INVALID_ARGUMENT: No such order"),
        ([(Code.DEADLINE_EXCEEDED, "Its database")], "gRPC DEADLINE_EXCEEDED: Its database"),
        ([b"\xff\xff"], "not a TakeTurnResponse"),
        ([{"text": "Hi."}, "More."], "must come last"),
        (["Hi.", {"variables": {"m": 1}}], "may not set 'm'"),
        ([{"variables": {"n": float("nan")}}], "not finite"),
        (itertools.repeat("word " * 20), "its deltas are too large"),
        ([{"text": "x" * 100_000}], "too large"),
    ],
)
async def test_a_bad_grpc_answer_fails_and_loses_nothing(strict_engine, rpc, answer, cause):
    rpc.will(answer)
    await fails_and_resumes(strict_engine, rpc, cause, sets="n")


async def test_an_answer_that_drips_runs_out_of_time(engine, remote):
    remote.will(itertools.repeat("") if isinstance(remote, GrpcService) else endless(b" ", 0.01))
    await fails_and_resumes(engine, remote, "within its timeout of 2 s", timeout=2)


async def test_a_turn_too_large_for_a_grpc_server_is_no_outage(store, rpc):
    async with Engine(store, config={"input_limits": {"variables_bytes": 2**23}}) as engine:
        graph = alone(rpc.speaker(), variables={"page": ""})
        paused = (await play(engine, graph, variables={"page": "x" * 2**22}))[-1].paused
    assert (paused.reason, "see `memory`" in paused.detail) == ("speaker_failed", True)


async def test_a_host_that_never_shakes_hands_is_an_outage(engine):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for name, where in {"grpc": address, "url": f"https://{address}"}.items():
            graph = alone({"kind": "remote", name: where, "timeout": 1, "retries": 0})
            paused = (await play(engine, graph, conversation_id=name))[-1].paused
            assert paused.reason == "provider_unavailable"
            assert paused.detail.endswith("cannot connect: it timed out")


async def test_nulls_and_unknown_fields_are_passed_over(engine, http):
    nulls = dict.fromkeys(["next", "variables", "data", "attachments"])
    http.will({"text": "Hi.", "mood": "fine", "date": "today", "context": {}, **nulls})
    assert outline(await play(engine, alone(http.speaker())))[0] == "r: Hi."


async def test_a_byte_order_mark_is_passed_over(engine, http):
    http.will(status(200, '\ufeff{"text": "Hi."}'))
    assert outline(await play(engine, alone(http.speaker())))[0] == "r: Hi."


async def test_a_rate_limit_is_an_outage(engine, rpc):
    rpc.will([(Code.RESOURCE_EXHAUSTED, "request rate exceeds max of 10/s")], ["Back."])
    assert outline(await play(engine, alone(rpc.speaker())))[0] == "r: Back."


async def test_it_is_told_the_tenant(engine, remote):
    remote.will(None)
    await play(engine.for_tenant("acme"), alone(remote.speaker()))
    [(headers, turn, *_)] = remote.received
    assert (turn["tenant"] if isinstance(turn, dict) else turn.tenant) == "acme"
    assert headers["nextspeaker-tenant"] == "acme"


async def test_deltas_reach_watchers_as_they_come_but_for_the_hint(engine, rpc):
    rpc.will(["Paying", gate := Gate(), " now. NE", "XT: b"])
    events = []
    async with aclosing(engine.run(with_choice(rpc.speaker()))) as stream:
        async for event in stream:
            events.append(event)
            if event.delta:
                gate.open()
    deltas = [it for it in bodies(events, "delta") if it.speaker == "r"]
    assert [(it.attempt, it.text) for it in deltas] == [(1, "Paying"), (1, " now.")]
    assert outline(events)[:2] == ["r: Paying now.", "r -> b (hint)"]
    assert bodies(events, "message")[0].raw == "Paying now. NEXT: b"


@pytest.mark.parametrize(
    ("answers", "text", "attempt"),
    [
        ([["Pay", {"text": "Paying."}]], "Paying.", 1),
        ([["Wait", {"text": "Paid."}]], "Paid.", 2),
        ([[" r: <think>Paid.", {"next": "END"}]], "r: <think>Paid.", 1),
        ([["Wait", (Code.UNAVAILABLE, "")], ["Pa", "id."]], "Paid.", 2),
    ],
)
async def test_deltas_add_up_to_the_message(engine, rpc, answers, text, attempt):
    rpc.will(*answers)
    events = await play(engine, alone(rpc.speaker()))
    assert shown(events) == [text] == [it.text for it in bodies(events, "message")]
    assert bodies(events, "delta")[-1].attempt == attempt


async def test_deltas_are_the_text_of_a_typed_reply(engine, rpc):
    rpc.will(["All ", "good.", {"data": {"ok": True}}])
    events = await play(engine, alone(rpc.speaker(output={"ok": "boolean", "text": "string"})))
    assert bodies(events, "message")[0].data == {"ok": True, "text": "All good."}
    assert shown(events) == ["All good."]


async def test_a_pause_lets_it_finish_and_a_cancellation_does_not(engine, rpc):
    rpc.will([paying := Gate(), "Paid."], ["Stuck", stuck := Gate()])
    await engine.create(alone(rpc.speaker(), transitions={"r": "r"}), conversation_id="c")
    await paying.reached.wait()
    await engine.pause("c")
    paying.open()
    await engine.resume("c")
    await stuck.reached.wait()
    await engine.cancel("c")
    await stuck.abandoned.wait()
    assert "r: Paid." in outline(await settle(engine))
    assert len(rpc.received) == 2


async def test_a_key_is_sent_and_never_kept(store, remote, monkeypatch):
    monkeypatch.setenv("KEY", f"{KEY}\n")
    echo = {"variables": {"note": [KEY]}, "next": KEY}
    if isinstance(remote, GrpcService):
        refusal = [(Code.UNAUTHENTICATED, f"{'.' * 490}{KEY}")]
        remote.will(refusal, [f"Got {KEY[:12]}", f"{KEY[12:]}.", echo])
    else:
        escaped = json.dumps(KEY).replace("/", "\\/").replace("+", "\\u002B")
        remote.will(status(401, f"bad {escaped}"), {"text": f"Got {KEY}.", **echo})
    graph = alone(remote.speaker(api_key_env="KEY", sets="note"), variables={"note": []})
    with capture_logs() as logs:
        async with Engine(store) as engine:
            assert "[key]" in (await play(engine, graph))[-1].paused.detail
            await engine.resume("c")
            events = await collect(engine.watch("c"))
    assert remote.received[0].headers["authorization"] == f"Bearer {KEY}"
    assert bodies(events, "message")[0].text == "Got [key]."
    assert "Tr0ub" not in repr((events, logs))
    assert not any(b"Tr0ub" in it.read_bytes() for it in Path().glob("store.db*"))


@pytest.mark.parametrize("spelt", [str, partial(quote, safe=""), json.dumps, html.escape])
@pytest.mark.parametrize("size", [1, 4])
async def test_a_key_is_hidden_however_its_deltas_are_cut(engine, rpc, monkeypatch, spelt, size):
    monkeypatch.setenv("KEY", KEY)
    text = f"sk/Tr is 5% of {spelt(KEY).strip(chr(34))}. sk"
    rpc.will([text[at : at + size] for at in range(0, len(text), size)])
    events = await play(engine, alone(rpc.speaker(api_key_env="KEY")))
    assert shown(events) == ["sk/Tr is 5% of [key]. sk"]
    assert "Tr0ub" not in repr(events)


@pytest.mark.parametrize(
    ("key", "cause"), [(" ", "set KEY"), ("two\nlines", "a character"), ("clé!", "a character")]
)
async def test_a_served_graph_with_no_usable_key_is_refused(store, http, monkeypatch, key, cause):
    monkeypatch.setenv("KEY", key)
    with pytest.raises(RefusedError, match=cause):
        async with Engine(store, graphs=[alone(http.speaker(api_key_env="KEY"))]):
            pass


async def test_no_cookie_is_kept(engine, http):
    http.will(status(204, **{"Set-Cookie": "session=1"}))
    graph = alone(http.speaker(url=f"http://localhost:{http.port}"))  # a jar ignores an address
    for conversation in "ab":
        await play(engine, graph, conversation_id=conversation)
    assert ["cookie" in it.headers for it in http.received] == [False, False]


async def test_calls_that_hang_hold_up_no_others(engine, http):
    http.will(lambda _: Gate().hold())
    graph = alone(http.speaker())
    await asyncio.gather(*(engine.create(graph) for _ in range(110)))
    await until(lambda: len(http.received) == 110)
    http.will({"text": "Hi."})
    assert outline(await play(engine, graph))[0] == "r: Hi."
    await http.stop()


async def test_grpc_over_tls(store, monkeypatch):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    pair = certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes()
    async with GrpcService(grpc.ssl_server_credentials([pair])) as service:
        service.will(["Safe."])
        for trusted, line in (
            (trustme.CA(), "paused (provider_unavailable)"),
            (authority, "r: Safe."),
        ):
            trusted.cert_pem.write_to_path("roots.pem")
            monkeypatch.setenv("SSL_CERT_FILE", "roots.pem")
            async with Engine(":memory:") as engine:
                assert outline(await play(engine, alone(service.speaker(tls=True))))[0] == line


async def test_a_transport_is_imported_only_when_it_is_used(http):
    http.will(None)
    code = f"""
import asyncio, sys
from nextspeaker import Engine, Graph

async def main():
    async with Engine(":memory:") as engine:
        for speaker in ({{"kind": "script", "replies": "Hi."}}, {http.speaker()}):
            [event async for event in engine.run(Graph(speakers={{"a": speaker}}))]
            print(sorted({{"aiohttp", "grpc", "nextspeaker_protos"}} & sys.modules.keys()))

asyncio.run(main())
"""
    pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", code, **pipes)
    assert await process.communicate() == (b"[]\n['aiohttp']\n", b"")
