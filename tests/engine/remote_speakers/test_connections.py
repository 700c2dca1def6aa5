"""How a remote speaker is reached: connections, headers, TLS and keys."""

import asyncio
import html
import json
import re
import sys
from functools import partial
from pathlib import Path
from urllib.parse import quote

import grpc
import pytest
import trustme
from structlog.testing import capture_logs

from nextspeaker import Engine, RefusedError
from support.conversations import (
    bodies,
    collect,
    outline,
    play,
    shown,
    until,
)
from support.model_server import Gate
from support.remote_speakers import alone
from support.remotes import GrpcService, status

KEY = 'sk/Tr0ub4dor+3"x'
TRACEPARENT = re.compile("00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-01")
Code = grpc.StatusCode


async def test_each_turn_has_its_own_key_and_shares_a_connection(engine, remote):
    remote.will(remote.says("Again."))
    await play(engine, alone(remote.speaker(), transitions={"r": "r"}, limits={"max_turns": 3}))
    headers = [it.headers for it in remote.received]
    assert len({it["idempotency-key"] for it in headers}) == 3
    assert headers[0]["idempotency-key"] in str(remote.received[0].body)
    assert all(TRACEPARENT.fullmatch(it["traceparent"]) for it in headers)
    assert "authorization" not in headers[0]
    assert len({it.peer for it in remote.received}) == 1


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
