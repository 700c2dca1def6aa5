"""`nextspeaker serve`, in a process of its own."""

import asyncio
import signal

import pytest

from nextspeaker import UnavailableError
from support.conversations import (
    collect,
    first,
    models,
    outline,
    play,
    settle,
    spoke,
    until,
    yaml_of,
)
from support.model_server import Gate, says
from support.processes import nextspeaker


async def test_a_killed_server_carries_on_with_the_graph_it_started_with(servers, model, tmp_path):
    graph = tmp_path / "test.yaml"
    graph.write_text(
        yaml_of({"a": ["One."], "b": {}, "old": ["x"]}, transitions={"a": "b", "b": "old"})
    )
    model.will(says("Tw", gate := Gate()), "Two.", "Two.")
    server = await servers.start("--graphs", tmp_path)
    await server.client.create("test", conversation_id="c")
    await gate.reached.wait()
    await server.stop()

    graph.write_text(graph.read_text().replace("old", "new"))
    server = await servers.start("--graphs", tmp_path)
    assert outline(await settle(server.client)) == [
        "a: One.",
        "a -> b (only)",
        "b: Two.",
        "b -> old (only)",
        "old: x",
        "ended (completed)",
    ]
    assert spoke(await play(server.client, "test", conversation_id="d")) == ["a", "b", "new"]


async def test_sigterm_lets_the_turn_finish_and_logs_hold_no_secret(servers, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY")
    model.will(says("CANARY", gate := Gate()))
    server = await servers.start()
    await server.client.put_graph(yaml_of(models("a", "b")))
    await first(server.client.run("test", conversation_id="c", task="CANARY"), "delta")
    watcher = server.client.watch("c", skip_deltas=True)
    await anext(watcher)
    stopped = asyncio.create_task(server.stop(signal.SIGTERM))
    await until(lambda: server.logs[-1]["event"] == "stopping")
    gate.open()

    assert (await anext(watcher)).message.text == "CANARY"
    with pytest.raises(UnavailableError):
        await collect(watcher)
    assert await stopped == 0
    assert len(model.requests) == 1
    (turn,) = [line for line in server.logs if line["event"] == "message"]
    assert (turn["conversation"], turn["speaker"]) == ("c", "a")
    assert "CANARY" not in str(server.logs)


async def test_a_busy_port_is_one_line(address):
    result = await nextspeaker("serve", "--listen", address)
    assert result == (2, "", f"nextspeaker: cannot listen on '{address}': address already in use\n")
