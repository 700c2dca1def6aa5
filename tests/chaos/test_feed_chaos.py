"""The feed and webhooks, with two replicas, fifty writers, late commits and `kill -9`."""

import asyncio
import json
import random
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from nextspeaker import FeedChange, UnavailableError
from nextspeaker_service import Client
from support.conversations import collect, human, settle, until, yaml_of
from support.postgres import free_port
from support.stores import on_postgres, query

WRITERS = 50
BETWEEN_FAULTS = 120  # items of the feed

# One transaction in twenty dawdles between its last write and its commit.
COMMIT_LATE = """
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM pg_sleep(random() * 0.3) WHERE random() < 0.05; RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT ON events INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.kind IN ('waiting', 'ended')) EXECUTE FUNCTION dawdle()
"""


def by_conversation(changes):
    grouped = defaultdict(list)
    for conversation_id, *change in changes:
        grouped[conversation_id].append(tuple(change))
    return grouped


@on_postgres
@pytest.mark.timeout(400)
async def test_a_reader_and_a_receiver_get_every_change_in_order(store, servers, receiver):
    chance, numbers, names, read = random.Random(1), count(), [], []
    Path("test.yaml").write_text(yaml_of({"me": human(), "bot": ["More?", "Bye. TERMINATE"]}))
    config = {"replica": {"stall_timeout": 2}, "webhooks": [receiver.config()]}
    Path("config.yaml").write_text(json.dumps(config))
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    clients = [Client(address, reconnect_timeout=0) for address in addresses]
    leaving = asyncio.Event()

    def start(address):
        flags = ["--graphs", "test.yaml", "--config", "config.yaml", "--listen", address]
        return servers.start(*flags)

    async def insist(method, *args, **options):
        while True:
            with suppress(UnavailableError):
                return await method(chance.choice(clients), *args, **options)
            await asyncio.sleep(0.1)

    async def write():
        while not leaving.is_set():
            names.append(name := f"c{next(numbers)}")
            await insist(Client.create, "test", conversation_id=name, request_id=name)
            for text in ("Hello", "No"):
                await insist(Client.post, name, text, request_id=text)
                await insist(settle, name)

    async def read_on(client):
        async for item in client.watch_feed(read[-1].cursor if read else "", follow=True):
            read.append(item)

    async def after_more_changes():
        wanted = len(read) + BETWEEN_FAULTS
        await until(lambda: len(read) > wanted)

    replicas = [await start(address) for address in addresses]
    query(store, COMMIT_LATE)
    reader = asyncio.create_task(insist(read_on))
    async with asyncio.TaskGroup() as group:
        for _ in range(WRITERS):
            group.create_task(write())
        for victim, receiver_does in [(0, receiver.stop), (1, receiver.start), (0, None)]:
            await after_more_changes()
            await replicas[victim].stop()
            if receiver_does:
                await receiver_does()
            replicas[victim] = await start(addresses[victim])
        leaving.set()

    happened = [
        (name, event.seq, event.kind)
        for name in names
        for event in await insist(settle, name)
        if event.kind in list(FeedChange)
    ]
    assert len(happened) == 4 * len(names)
    whole = await insist(lambda client: collect(client.watch_feed()))
    await until(lambda: read[-1] == whole[-1] and len(set(receiver.ids)) == len(whole))
    reader.cancel()
    await asyncio.gather(*(client.close() for client in clients))

    assert read == whole
    expected = by_conversation(happened)
    assert by_conversation((it.conversation_id, it.seq, it.change) for it in read) == expected
    sent = [it["data"] for it in receiver.taken]
    first_times = dict.fromkeys((it["conversation_id"], it["seq"], it["change"]) for it in sent)
    assert by_conversation(first_times) == expected
    assert len(sent) < 1.5 * len(first_times)  # each replica sending its own would make it 2
    print(f"{len(happened)} changes; {len(sent) - len(first_times)} were sent twice")
