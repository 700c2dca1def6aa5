"""A remote speaker that is down, late or wrong."""

import asyncio
import gzip
import itertools
import socket

import grpc
import pytest
from aiohttp import web

from nextspeaker import Engine
from support.conversations import (
    first,
    outline,
    play,
    settle,
)
from support.model_server import CUT
from support.remote_speakers import alone
from support.remotes import GrpcService, status

SMALL_LIMITS = {"message_bytes": 1000, "attachment_bytes": 1000, "variables_bytes": 1000}
Code = grpc.StatusCode


@pytest.fixture
async def strict_engine(store):
    async with Engine(store, config={"input_limits": SMALL_LIMITS}) as engine:
        yield engine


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


async def test_a_rate_limit_is_an_outage(engine, rpc):
    rpc.will([(Code.RESOURCE_EXHAUSTED, "request rate exceeds max of 10/s")], ["Back."])
    assert outline(await play(engine, alone(rpc.speaker())))[0] == "r: Back."
