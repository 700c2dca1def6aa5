"""Real servers and databases under kills, freezes and restarts. `make chaos` runs it at length.

The seed fixes the faults and their order. Where each one lands is left to the machine.
"""

import asyncio
import json
import os
import random
import signal
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from nextspeaker import AbortedError, RefusedError, UnavailableError
from nextspeaker_service import Client
from support.conversations import QUICK_RETRIES, human, models, settle, yaml_of
from support.guarantees import Post, Record, Stream, violations
from support.model_server import CUT, says
from support.postgres import free_port
from support.stores import is_postgres, on_both_stores

FAULTS = int(os.environ.get("CHAOS_FAULTS", "6"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
USERS = 6
STALL_SECONDS = 2
EDGES = {"a": ["b", "me"], "b": ["c"], "c": ["a", "me"], "me": ["a", "b"]}

pytestmark = [*on_both_stores, pytest.mark.timeout(120 + 15 * FAULTS)]


class Users:
    """Each plays one conversation after another, through whichever replica it picks."""

    def __init__(self, clients):
        self.record = Record({(source, target) for source in EDGES for target in EDGES[source]})
        self.progress = asyncio.Event()
        self.leaving = False
        self._clients = clients
        self._random = random.Random(SEED)
        self._numbers = count()

    async def play(self):
        while not self.leaving:
            name, cursor, ended = f"c{next(self._numbers)}", 0, False
            await self.insist(Client.create, "test", conversation_id=name, request_id=name)
            self.record.created.append(name)
            while not ended:
                self.record.streams.append(stream := Stream(name, cursor, []))
                await self._attempt(self._watch, stream)
                for event in stream.events[-1:]:
                    cursor, ended = event.seq, bool(event.ended)
                if waiting := (await self.insist(Client.get, name)).waiting:
                    await self._post(name, expected_turn=waiting.turn)
                if self._random.random() < 0.3:  # to race with a model's turn
                    await self._post(name, keep_floor=True)

    async def insist(self, method, *args, **options):
        while (result := await self._attempt(method, *args, **options)) is None:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return result

    async def _attempt(self, method, *args, **options):
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(1):
                return await method(self._random.choice(self._clients), *args, **options)

    async def _watch(self, client, stream):
        async for event in client.watch(stream.conversation, after_seq=stream.after_seq):
            if event.seq:
                stream.events.append(event)
                self.progress.set()

    async def _post(self, name, **options):
        text = f"Post {next(self._numbers)}"
        with suppress(AbortedError, RefusedError):  # it moved on, or ended, meanwhile
            seq = await self.insist(
                Client.post, name, text, speaker="me", request_id=text, **options
            )
            self.record.posts.append(Post(name, seq, text))


async def test_the_guarantees_hold(request, store, servers, model):
    chance, noise = random.Random(SEED), random.Random(SEED)

    def reply(body):
        words = f"Reply {len(model.requests)}. NEXT: {noise.choice([*EDGES, 'nobody'])}"
        return [words, CUT] if noise.random() < 0.03 else says(words)

    model.otherwise = reply
    keys = {
        "routing": dict.fromkeys(["on_illegal", "on_missing"], "random"),
        "limits": {"max_turns": 30},
    }
    Path("test.yaml").write_text(
        yaml_of({**models(*"abc"), "me": human()}, transitions=EDGES, **keys)
    )
    config = {"replica": {"stall_timeout": STALL_SECONDS}, **QUICK_RETRIES}
    Path("config.yaml").write_text(json.dumps(config))
    cluster = request.getfixturevalue("cluster") if is_postgres(store) else None
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2 if cluster else 1)]

    def start(address):
        return servers.start(
            "--graphs", "test.yaml", "--config", "config.yaml", "--listen", address
        )

    replicas = [await start(address) for address in addresses]
    clients = [Client(address, reconnect_timeout=0) for address in addresses]
    users, done = Users(clients), Counter()
    kinds = ["kill", "kill", "freeze", *["database restart"] * bool(cluster)]
    async with asyncio.TaskGroup() as group:
        for _ in range(USERS):
            group.create_task(users.play())
        for fault in chance.sample(kinds * FAULTS, len(kinds) * FAULTS)[:FAULTS]:
            for _ in range(chance.randint(20, 100)):  # a fault proves nothing on an idle system
                users.progress.clear()
                await users.progress.wait()
            victim = chance.randrange(len(replicas))
            if fault == "kill":
                await replicas[victim].stop()
                replicas[victim] = await start(addresses[victim])
            elif fault == "freeze":
                replicas[victim].process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(chance.uniform(0.2, 2 * STALL_SECONDS if cluster else 1.5))
                replicas[victim].process.send_signal(signal.SIGCONT)
            else:
                await asyncio.to_thread(cluster.crash)
                await asyncio.to_thread(cluster.start)
            done[fault] += 1
        users.leaving = True

    record = users.record
    for name in record.created:
        record.logs[name] = await users.insist(settle, name)
    await asyncio.gather(*(client.close() for client in clients))
    sizes = {name: len(getattr(record, name)) for name in ("logs", "streams", "posts")}
    print("", dict(done), sizes, f"{sum(map(len, record.logs.values()))} events", sep="\n")
    assert violations(record) == {}
    assert {log[-1].ended.reason for log in record.logs.values()} == {"max_turns"}
