"""Real MCP servers as tools."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.conversations import bodies, graph_of, play
from support.model_server import calls

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_shop.py")]
COUNT = ("stock_count", {"item": "jug"})


def shop(**mcp):
    return graph_of({"a": {"tools": "shop"}}, tools={"shop": {"mcp": mcp}})


def results(events):
    return [(it.result, it.is_error) for it in bodies(events, "tool_returned")]


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process.kill()
        process.wait()


async def test_over_stdio(engine, model, monkeypatch):
    monkeypatch.setenv("SHOP", "north")
    model.will(calls(COUNT, ("stock_count", {"item": "unicorn"}), ("crash", {})), "Done.")
    events = await play(engine, shop(command=COMMAND, pass_env="SHOP", only="stock.count"))
    counted, refused, hidden = results(events)
    assert counted == ("3 of jug, key of 32, north", False)
    assert ("we do not sell those" in refused[0], refused[1]) == (True, True)
    assert hidden == ("you have no tool 'crash'; yours are: stock_count", True)
    (offered,) = model.requests[0]["tools"]
    assert offered["function"]["parameters"]["required"] == ["item"]


async def test_over_http(url, engine, model):
    model.will(calls(COUNT), "Done.")
    assert results(await play(engine, shop(url=url))) == [("3 of jug, key of 32, no shop", False)]


async def test_a_server_that_dies_is_started_again_and_sees_no_secret(engine, model, monkeypatch):
    monkeypatch.setenv("SHOP", "secret")
    model.will(calls(("crash", {}), COUNT), "Done.")
    crashed, counted = results(await play(engine, shop(command=COMMAND)))
    assert (crashed[1], counted) == (True, ("3 of jug, key of 32, no shop", False))


async def test_a_server_that_cannot_start_pauses_with_the_cause(engine):
    paused = (await play(engine, shop(command="./no-such-program")))[-1].paused
    assert paused.reason == "speaker_failed"
    assert "tool 'shop' failed: FileNotFoundError" in paused.detail
