"""The processes of a benchmark: the mock model, our server, and the peers."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import game
import grpc

from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1 import conversations_pb2_grpc as stubs

HERE = Path(__file__).parent
# Not under /tmp, which may be memory, where fsync costs nothing.
SCRATCH = HERE.parent / ".bench"
_ENVIRONMENT = {
    "OPENAI_API_KEY": "mock",
    "NEXTSPEAKER_MODEL": "mock",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "AUTOGEN_DISABLE_RUNTIME_TRACING": "true",
}
INDEXING_SECONDS = 1.3  # the last messages are indexed after their turns, and that counts too
CHAT = json.dumps(
    {"name": "chat", "speakers": {"me": {"kind": "human"}, "A0": {}, "A1": {"kind": "human"}}}
)


@contextmanager
def scratch() -> Iterator[Path]:
    SCRATCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        yield Path(folder)


@dataclass(frozen=True)
class Mock:
    address: str

    def url(self, first_ms: int = 0, each_ms: int = 0) -> str:
        return f"{self.address}/{first_ms}/{each_ms}/v1"

    @property
    def calls(self) -> int:
        with urllib.request.urlopen(f"{self.address}/calls") as response:
            return int(response.read())


@contextmanager
def running(script: str, *arguments: str) -> Iterator[str]:
    """Gives the first line that it prints, which says where it listens."""
    command = [sys.executable, str(HERE / script), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


@contextmanager
def mock_model() -> Iterator[Mock]:
    with running("mock_model.py") as address:
        yield Mock(address)


def peer_milliseconds(name: str, url: str, conversations: int, turns: int) -> float:
    """Each peer is installed into an environment of its own, the first time."""
    home, script = SCRATCH / name, HERE / "peers" / f"{name}.py"
    if not (home / "ready").exists():
        _output_of(sys.executable, "-m", "venv", home)
        _output_of(home / "bin" / "pip", "install", "-r", script.with_suffix(".txt"))
        (home / "ready").touch()
    environment = {**os.environ, **_ENVIRONMENT, "OPENAI_BASE_URL": url, "PYTHONPATH": str(HERE)}
    with scratch() as folder:
        command = [home / "bin" / "python", script, url, conversations, turns, folder]
        return float(_output_of(*command, environment=environment))


def _output_of(*command: object, environment: dict[str, str] | None = None) -> str:
    """What it says on stderr is shown only if it fails."""
    done = subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def game_graph(name: str, turns: int, **keys: Any) -> str:
    speakers = {name: {"instructions": game.system_prompt(name)} for name in game.NAMES}
    graph = {"name": name, "task": game.TASK, "speakers": speakers, "transitions": game.EDGES}
    return json.dumps({**graph, "limits": {"max_turns": turns}, **keys})


def signed(key: str) -> list[tuple[str, str]]:
    return [("authorization", f"Bearer {key}")] if key else []


@dataclass
class Server:
    pid: int
    address: str
    store: str
    start_seconds: float
    channel: grpc.aio.Channel

    @property
    def stub(self) -> Any:
        return stubs.ConversationServiceStub(self.channel)

    @property
    def cpu_ms(self) -> float:
        """Of all its threads. This is how Linux numbers another process's CPU clock."""
        return time.clock_gettime(~self.pid << 3 | 2) * 1000

    def megabytes(self, which: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{which}:")[2].split()[0]) / 1024

    async def play(self, graph: str, conversation_id: str = "", key: str = "") -> int:
        """Consumes every delta, checks that they add up to each message, and gives the turns."""
        request = pb.RunConversationRequest(graph=graph, conversation_id=conversation_id)
        shown, turns = "", 0
        async for event in self.stub.RunConversation(request, metadata=signed(key)):
            if (kind := event.WhichOneof("kind")) == "delta":
                shown += event.delta.text
            elif kind == "message":
                assert shown == event.message.text, (shown, event.message.text)
                shown, turns = "", turns + 1
        assert kind == "ended", event
        return turns

    async def milliseconds_a_turn(self, graph: str, conversations: int) -> float:
        start = self.cpu_ms
        turns = await asyncio.gather(*(self.play(graph) for _ in range(conversations)))
        await asyncio.sleep(INDEXING_SECONDS)
        return (self.cpu_ms - start) / sum(turns)


@asynccontextmanager
async def serving(
    url: str, *graphs: str, store: str = "", code: str = "", config: str = "", key: str = ""
) -> AsyncIterator[Server]:
    """`nextspeaker serve` with its default settings, warmed up by one turn.

    `code` is the PYTHONPATH of another version to run. A `config` with `auth` needs a `key`.
    """
    with scratch() as folder, (log := folder / "log").open("w") as stderr:
        for index, graph in enumerate([game_graph("warm-up", 1), *graphs]):
            (folder / f"{index}.yaml").write_text(graph)
        store, started = store or str(folder / "store.db"), time.monotonic()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "nextspeaker_service", "serve", "--listen", "127.0.0.1:0"),
            *("--graphs", folder, "--store", store),
            *(("--config", config) if config else ()),
            env={**os.environ, **_ENVIRONMENT, "OPENAI_BASE_URL": url, "PYTHONPATH": code},
            stderr=stderr,
        )
        try:
            while not (line := re.search(r'.*"serving".*\n', log.read_text())):
                assert process.returncode is None, log.read_text()
                await asyncio.sleep(0.005)
            address, seconds = json.loads(line[0])["address"], time.monotonic() - started
            async with grpc.aio.insecure_channel(address) as channel:
                server = Server(process.pid, address, store, seconds, channel)
                await server.play("warm-up", key=key)
                yield server
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
