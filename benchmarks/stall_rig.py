"""A server in this process, and a watch on its event loop.

Its callers and its model send bytes that were made beforehand, so nearly all CPU is the server's.
"""

import asyncio
import json
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import grpc
from mock_model import STREAM_HEAD, chunk, frame
from rig import scratch

from nextspeaker import Engine, Graph
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS

_TICK_SECONDS = 0.001


async def longest_stall(work: Awaitable[object]) -> float:
    """The most CPU seconds between two ticks of the loop, which a busy machine does not raise.

    All threads count, since one that keeps the GIL stops the loop too.
    """
    longest, last, task = 0.0, time.process_time(), asyncio.ensure_future(work)
    while not task.done():
        await asyncio.sleep(_TICK_SECONDS)
        before, last = last, time.process_time()
        longest = max(longest, last - before)
    await task
    return longest


def reply(text: str, piece: int = 0, **more: object) -> bytes:
    """A model's whole response, with `piece` characters in a chunk and no usage."""
    step = piece or len(text) or 1
    deltas = [*({"content": text[at : at + step]} for at in range(0, len(text), step)), more]
    frames = [chunk([{"delta": it}]) for it in deltas]
    ending = [chunk([{"finish_reason": "stop"}]), frame("[DONE]"), b"0\r\n\r\n"]
    return b"".join([STREAM_HEAD, *frames, *ending])


def document(value: object) -> bytes:
    body = as_json(value)
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(body) + body


@dataclass
class Model:
    url: str = ""
    replies: deque[bytes] = field(default_factory=deque)
    otherwise: bytes = reply("Some words. " * 20, 6)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while length := re.search(rb"(?i)length: *(\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(length[1]))
                writer.write(self.replies.popleft() if self.replies else self.otherwise)
        writer.close()


@dataclass
class Rig:
    engine: Engine
    model: Model
    channel: grpc.aio.Channel
    url: str

    async def play(self, graph: Graph | str, **start: Any) -> None:
        """To its end or its first wait, with its messages indexed."""
        async for event in self.engine.run(graph, **start):
            (await without_stalling(RPCS["RunConversation"].response, event)).SerializeToString()
            assert not event.paused, event.paused
        await self.engine.search_messages("x", conversation_id=event.conversation_id)

    async def over_grpc(self, rpc: str, request: bytes, status: str = "OK") -> None:
        method: Any = self.channel.unary_unary(RPCS[rpc].path)
        call = method(request)
        assert (await call.code()).name == status, await call.details()

    async def over_http(self, path: str, body: bytes, status: int = 200) -> None:
        address = urlsplit(self.url)
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        head = f"POST {path} HTTP/1.1\r\nhost: {address.netloc}\r\ncontent-length: {len(body)}\r\n"
        writer.write(f"{head}content-type: application/json\r\n\r\n".encode() + body)
        answer = await reader.read(1000)
        writer.transport.abort()
        assert int(answer.split()[1]) == status, answer


@asynccontextmanager
async def rigged(*graphs: Graph) -> AsyncIterator[Rig]:
    model = Model()
    async with await asyncio.start_server(model.serve, "127.0.0.1", 0) as listener:
        model.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
        config = {"providers": {"default": {"base_url": model.url, "model": "mock"}}}
        with scratch() as folder:
            engine = Engine(folder / "store.db", graphs=graphs, config=config)
            unlimited = [("grpc.max_receive_message_length", -1)]
            async with (
                serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses,
                grpc.aio.insecure_channel(addresses.grpc, unlimited) as channel,
            ):
                yield Rig(engine, model, channel, addresses.http)


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
