"""One server, through all of its lives, and a client's calls to it."""

import asyncio
import json
import os
import signal

from nextspeaker import UnavailableError
from nextspeaker_service import Client
from support.chaos.server_process import fork_server
from support.conversations import until
from support.receiver import SECRET


class Replica:
    def __init__(self, path, store, config, errors, bugs):
        """Its config and its log are at `path`, with their suffixes."""
        self.database_links, self.service_links = [], []
        self._log_file, config_file = path.with_suffix(".log"), path.with_suffix(".json")
        config_file.write_text(json.dumps(config))
        self._flags = ["--store", store, "--config", str(config_file), "--listen", "127.0.0.1:0"]
        model_url = config["providers"]["default"]["base_url"]
        self._environment = {"HOOK_SECRET": SECRET, "OPENAI_BASE_URL": model_url}
        self._errors, self._bugs = errors, bugs
        self._process = self._client = None
        self._calls = 0

    @property
    def pid(self):
        return self._process.pid

    async def start(self):
        self._process, stderr = await asyncio.to_thread(
            fork_server, self._flags, self._environment, self._bugs
        )
        loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(limit=2**24)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), stderr)
        self._is_doomed, address = False, loop.create_future()
        self._reader = asyncio.create_task(self._read_log(lines, address))
        self._client = Client(await address, reconnect_timeout=0)

    async def kill(self):
        if self._process is None:
            return
        client, self._client, self._is_doomed = self._client, None, True
        self._process.kill()
        await self._reader
        await asyncio.to_thread(self._process.join)
        self._process.close()
        self._process = None
        await until(lambda: not self._calls)  # closing would cancel them, and they should fail
        if client:
            await client.close()

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.pid, signal.SIGCONT)

    async def call(self, method, *args, **options):
        if self._client is None:
            raise UnavailableError("the replica is down")
        self._calls += 1
        try:
            return await method(self._client, *args, **options)
        finally:
            self._calls -= 1

    async def _read_log(self, lines, address):
        with self._log_file.open("ab") as log:
            async for line in lines:
                log.write(line)
                if b'"event": "serving"' in line:
                    address.set_result(json.loads(line)["address"])
                elif b"Traceback" in line:
                    self._errors.append(f"{self._log_file.name}: {line.decode()}")
        if not self._is_doomed:
            self._errors.append(ending := f"{self._log_file.name}: the server ended by itself")
            if not address.done():
                address.set_exception(RuntimeError(ending))
