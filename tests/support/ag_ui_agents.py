"""AG-UI's own client, in a Node.js process, as objects that a test can run."""

import asyncio
import json
from asyncio.subprocess import PIPE
from itertools import count

from support.conversations import until


class Agents:
    async def start(self, program):
        self._all = []
        self._process = await asyncio.create_subprocess_exec(
            "node", program, stdin=PIPE, stdout=PIPE, limit=2**26
        )
        self._reader = asyncio.create_task(self._read())

    async def stop(self):
        self._process.stdin.close()
        await self._reader
        await self._process.wait()

    def __call__(self, server, graph="test", thread="c", key="", **headers):
        headers = {f"X-{name}": value for name, value in headers.items()}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        config = {"url": f"{server.url}/ag-ui/{graph}", "threadId": thread, "headers": headers}
        self._all.append(Agent(self._process, len(self._all), config))
        return self._all[-1]

    async def _read(self):
        async for line in self._process.stdout:
            told = json.loads(line)
            self._all[told.pop("name")].told.put_nowait(told)


class Agent:
    """After a run it has the client's `messages` and `interrupts`, and what it has `thrown`."""

    def __init__(self, process, name, config):
        self.config, self.told, self.events = config, asyncio.Queue(), []
        self._process, self._name, self._numbers = process, name, count(1)

    async def run(self, *add, messages=None, abort_at=None, **parameters):
        """Adds those messages first. Text, or a list of parts, is the user's."""
        add = [it if isinstance(it, dict) else self._from_user(it) for it in add]
        command = {"name": self._name, "config": self.config, "messages": messages, "add": add}
        command |= {"parameters": parameters, "abortAt": abort_at}
        self._process.stdin.write(json.dumps(command).encode() + b"\n")
        self.events = []
        while "event" in (told := await self.told.get()):
            self.events.append(told["event"])
        assert told.pop("warnings") == []
        vars(self).update(told)
        return self.texts

    async def start(self, *add, until_told):
        """A run that has got as far as those words."""
        self.events = []
        running = asyncio.create_task(self.run(*add))
        await until(lambda: running.done() or until_told in [it.get("delta") for it in self.events])
        assert not running.done(), self.events
        return running

    @property
    def texts(self):
        return [it.get("content") for it in self.messages]

    @property
    def types(self):
        return [it["type"] for it in self.events]

    @property
    def outcome(self):
        """Or, after RUN_ERROR, its code."""
        assert self.thrown is None
        return self.events[-1].get("code") or self.events[-1]["outcome"]["type"]

    @property
    def details(self):
        return self.events[-1]["metadata"]["nextspeaker"]

    @property
    def refusal(self):
        return self.thrown["status"], self.thrown["payload"]["reason"]

    def _from_user(self, content):
        return {"id": f"u{self._name}-{next(self._numbers)}", "role": "user", "content": content}
