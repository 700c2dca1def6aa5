"""Commands under an imitation of Windows' event loops."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import aiohttp
import pytest

from support import processes
from support.conversations import outline, play, yaml_of
from support.processes import nextspeaker
from support.stores import is_postgres, on_both_stores

pytestmark = on_both_stores

PAIR = yaml_of({"a": ["One."], "b": ["Two. TERMINATE"]})


@pytest.fixture(autouse=True)
def like_windows(monkeypatch):
    script = Path(processes.__file__).with_name("like_windows.py")

    async def spawn(*args):
        command = [sys.executable, "-P", script, *map(str, args)]
        return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)

    monkeypatch.setattr(processes, "spawn", spawn)


async def test_serve_runs_and_stops_gracefully_on_ctrl_c(servers, store):
    server = await servers.start("--http", "127.0.0.1:0")
    await server.client.put_graph(PAIR)
    assert outline(await play(server.client, "test"))[-1].startswith("ended")
    async with aiohttp.ClientSession(server.url) as http:
        drawing = await (await http.get("/console/drawing?conversation_id=c")).json()
    assert bool(drawing["svg"]) != is_postgres(store)  # a layout needs a process
    assert await server.stop(signal.SIGINT) == 0
    assert server.logs[-1]["event"] == "stopping"


async def test_other_commands_reach_a_store_that_a_flag_or_the_config_names(store):
    Path("test.yaml").write_text(PAIR)
    Path("c.yaml").write_text(f"server: {{store: '{store}'}}")
    assert "Two." in (await nextspeaker("run", "test.yaml", "--store", store)).out
    assert "ended" in (await nextspeaker("list", "--store", store)).out
    assert (await nextspeaker("keys", "create", "--config", "c.yaml")).code == 0
