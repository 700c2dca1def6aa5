"""A tenant at all its caps, in a process of its own: `busy_tenant.py ADDRESS KEY CAPS`.

It prints a line once it is at them, and goes on until it is killed.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import Any

import grpc
from rig import signed

from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1 import conversations_pb2_grpc as stubs

_WATCH = "/nextspeaker.v1.ConversationService/WatchConversation"


class BusyTenant:
    def __init__(self, channel: grpc.aio.Channel, key: str, caps: dict[str, int]) -> None:
        self._stub: Any = stubs.ConversationServiceStub(channel)
        # Events are left as bytes, since this process shares the cores with the server.
        self._watch: Any = channel.unary_stream(_WATCH, lambda it: it.SerializeToString())
        self._metadata = signed(key)
        self._caps = caps
        self._names = [f"c{n}" for n in range(caps["max_running"])]
        self._next_request = 0.0

    async def run(self) -> None:
        stub, names = self._stub, self._names
        async with asyncio.TaskGroup() as tasks:
            await self._for_each(
                stub.CreateConversation,
                lambda it: pb.CreateConversationRequest(
                    graph="game", conversation_id=it, paused=True
                ),
            )
            for n in range(self._caps["max_watchers"]):
                await self._until_allowed()
                tasks.create_task(self._follow(names[n % len(names)]))
            await self._for_each(
                stub.ResumeConversation, lambda it: pb.ResumeConversationRequest(conversation_id=it)
            )
            print("busy", flush=True)
            for n in count():
                await self._until_allowed()
                tasks.create_task(self._get(names[n % len(names)]))

    async def _until_allowed(self) -> None:
        time = monotonic()
        self._next_request = max(self._next_request, time - 0.1)
        self._next_request += 1 / self._caps["requests_per_second"]
        await asyncio.sleep(self._next_request - time)

    async def _for_each(self, method: Any, request_for: Callable[[str], object]) -> None:
        async def call(name: str) -> None:
            while True:
                try:
                    await method(request_for(name), metadata=self._metadata)
                    return
                except grpc.aio.AioRpcError as error:
                    await self._after(error)

        async with asyncio.TaskGroup() as tasks:
            for name in self._names:
                await self._until_allowed()
                tasks.create_task(call(name))

    async def _follow(self, name: str) -> None:
        request = pb.WatchConversationRequest(conversation_id=name, follow=True)
        while True:
            try:
                async for _ in self._watch(request, metadata=self._metadata):
                    pass
            except grpc.aio.AioRpcError as error:
                await self._after(error)

    async def _after(self, error: grpc.aio.AioRpcError) -> None:
        """A server that is behind sees requests in bunches, and refuses or drops some."""
        if error.code() not in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.CANCELLED):
            raise error
        await self._until_allowed()

    async def _get(self, name: str) -> None:
        request = pb.GetConversationRequest(conversation_id=name)
        with suppress(grpc.aio.AioRpcError):
            await self._stub.GetConversation(request, metadata=self._metadata)


async def main(address: str, key: str, caps: str) -> None:
    async with grpc.aio.insecure_channel(address) as channel:
        await BusyTenant(channel, key, json.loads(caps)).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
