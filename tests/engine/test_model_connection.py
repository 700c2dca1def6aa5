"""The HTTP side of a model call."""

import asyncio
import base64

import pytest

from nextspeaker import Engine
from nextspeaker.providers.connection import Connection
from support.conversations import bodies, graph_of, models, play
from support.model_server import Gate, says

ALONE = graph_of(models("a"), transitions={"a": "END"})


async def said(store):
    async with Engine(store) as engine:
        (message,) = bodies(await play(engine, ALONE), "message")
    return message.text


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
async def test_a_proxy_from_the_environment_is_used(
    model, store, monkeypatch, variable, unused_tcp_port
):
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv(variable, model.url.removeprefix("http://").removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unused_tcp_port}/v1")
    model.will("Through the proxy.")
    assert await said(store) == "Through the proxy."
    assert model.headers[0]["host"] == f"127.0.0.1:{unused_tcp_port}"


async def test_no_proxy_is_honoured(model, store, monkeypatch, unused_tcp_port):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unused_tcp_port}")
    monkeypatch.setenv("no_proxy", "example.com,127.0.0.1")
    model.will("Direct.")
    assert await said(store) == "Direct."


async def test_a_password_in_the_address_is_sent_as_basic_authentication(model, store, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url.replace("//", "//ada:p%40ss@"))
    model.will("Hello.")
    assert await said(store) == "Hello."
    assert model.headers[0]["authorization"] == f"Basic {base64.b64encode(b'ada:p@ss').decode()}"


async def test_a_reply_that_fills_the_buffers_is_read_to_its_end(model, store):
    """aiohttp stops reading then, and must be let go on."""
    model.will(says(*["word " * 20] * 8000))
    assert len(await said(store)) == 5 * 20 * 8000 - 1


async def test_a_reply_that_trickles_is_read_on_the_beat_and_loses_nothing(
    model, store, monkeypatch
):
    rested, rest = asyncio.Event(), Connection.rest_until_beat
    monkeypatch.setattr(Connection, "rest_until_beat", lambda *it: (rest(*it), rested.set()))

    class UntilItRests(Gate):
        async def hold(self):
            if not rested.is_set():
                await asyncio.sleep(0.01)  # the model's pace

    words = [f"{number} " for number in range(500)]
    model.will(says(*(part for word in words for part in (word, UntilItRests()))), "Next.")
    async with Engine(store) as engine:
        events = [event async for event in engine.run(ALONE)]
        assert rested.is_set()
        assert "".join(it.text for it in bodies(events, "delta")) == "".join(words).strip()
        assert bodies(await play(engine, ALONE), "message")[0].text == "Next."
