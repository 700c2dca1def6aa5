"""The command line, run as users run it."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE
from typing import NamedTuple

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from nextspeaker_service import Client


class Result(NamedTuple):
    code: int
    out: str
    err: str


def missing(program):
    """A skip, unless this is CI, which installs everything."""
    (pytest.fail if os.environ.get("REQUIRE_ALL") else pytest.skip)(f"{program} is not installed")


async def spawn(*args):
    command = [sys.executable, "-m", "nextspeaker_service", *map(str, args)]
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)


async def finish(process, stdin=""):
    out, err = await process.communicate(stdin.encode())
    return Result(process.returncode, out.decode(), err.decode())


async def nextspeaker(*args, stdin=""):
    return await finish(await spawn(*args), stdin)


class Server:
    def __init__(self, process):
        self.process = process
        self.logs = []
        self._ready = asyncio.Event()
        self._reader = asyncio.create_task(self._read_logs())

    async def ready(self):
        await self._ready.wait()
        assert self.process.stderr.at_eof() is False, self.logs
        self.client = Client(self.address, reconnect_timeout=0)

    async def stop(self, signal=9):
        if self.process.returncode is None:
            self.process.send_signal(signal)
        await self._reader
        return await self.process.wait()

    async def health_becomes(self, name):
        async with grpc.aio.insecure_channel(self.address) as channel:
            async for health in HealthStub(channel).Watch(HealthCheckRequest()):
                if health.ServingStatus.Name(health.status) == name:
                    return

    async def _read_logs(self):
        async for line in self.process.stderr:
            self.logs.append(json.loads(line) if line.startswith(b"{") else line.decode())
            if b'"event": "serving"' in line:
                self.address, self.url = self.logs[-1]["address"], self.logs[-1].get("console")
                self._ready.set()
        self._ready.set()


class Servers:
    def __init__(self, store):
        self.store = store
        self._started = []

    async def start(self, *flags):
        process = await spawn("serve", "--store", self.store, "--listen", "127.0.0.1:0", *flags)
        self._started.append(server := Server(process))
        await server.ready()
        return server

    async def close(self):
        for server in self._started:
            await server.stop()
            if hasattr(server, "client"):
                await server.client.close()
