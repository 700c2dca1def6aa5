"""A round: a new store and its servers, some faults, and the record of it all.

The seed fixes the faults and their order. Where each one lands is left to the machine.
"""

import asyncio
import pickle
import pprint
import random
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from nextspeaker.base.background import cancel_all
from support.chaos.audit import audit
from support.chaos.callers import Caller
from support.chaos.databases import DATABASES
from support.chaos.faults import Faults, schedule
from support.chaos.links import Link
from support.chaos.replicas import Replica
from support.chaos.tally import exercised
from support.chaos.users import Users
from support.chaos.world import VERSIONS, World, config_with
from support.conversations import until
from support.guarantees import violations
from support.guarantees.record import Record

USERS = 4
PATIENCE_SECONDS = 90  # far more than any recovery takes, so that only what is stuck runs out


class Outcome(NamedTuple):
    record: Record
    faults: Counter
    violations: dict


def has_tried_everything(record):
    return all(exercised(record).values())


async def play_round(store, count, seed, folder, *, bugs=(), enough=has_tried_everything):
    """After the faults, users play on until there is `enough`. `folder` gets what explains it."""
    record, noise, struck = Record(), random.Random(seed), Counter()
    async with AsyncExitStack() as stack:
        database = await asyncio.to_thread(DATABASES[store], folder)
        stack.push_async_callback(asyncio.to_thread, database.close)
        ports = await World(record, noise).start(stack)
        replicas = [
            await _start_replica(stack, folder / f"replica-{n}", database, ports, record, bugs)
            for n in range(database.replicas)
        ]
        caller = Caller(replicas, record, noise)
        users, faults = Users(caller, record, noise), Faults(database, replicas, caller, noise)
        for transitions in VERSIONS:
            await users.put_graph(transitions)
        diary = stack.enter_context((folder / "faults.log").open("w", buffering=1))
        async with asyncio.TaskGroup() as tasks:
            chores = [tasks.create_task(it()) for it in (users.keep_editing, users.follow_feed)]
            players = [tasks.create_task(users.play()) for _ in range(USERS)]
            for kind in schedule(store, count, random.Random(seed)):
                if not await _in_time(record, "progress", _progress(users, noise.randint(10, 30))):
                    break
                print(datetime.now(UTC).isoformat(), kind, file=diary)
                if not await _in_time(record, kind, faults.strike(kind)):
                    break
                struck[kind] += 1
            while not (enough(record) or record.errors):
                await _in_time(record, "progress", _progress(users, 20))
            users.leaving = True
            await asyncio.wait(players, timeout=PATIENCE_SECONDS)
            await cancel_all(*players)
            auditing = audit(record, caller, users, database, PATIENCE_SECONDS / 2)
            await _in_time(record, "the last reading", auditing)
            await cancel_all(*chores)
    if found := violations(record):
        (folder / "record.pickle").write_bytes(pickle.dumps(record))
        (folder / "violations.txt").write_text(pprint.pformat(found))
    return Outcome(record, struck, found)


async def _start_replica(stack, path, database, ports, record, bugs):
    to_database = [await stack.enter_async_context(Link(port)) for port in database.ports]
    to_services = [await stack.enter_async_context(Link(port)) for port in ports]
    store = database.url([link.port for link in to_database])
    config = config_with(*(link.port for link in to_services))
    replica = Replica(path, store, config, record.errors, bugs)
    replica.database_links, replica.service_links = to_database, to_services
    stack.push_async_callback(replica.kill)
    await replica.start()
    return replica


async def _progress(users, events):
    """A fault proves nothing on an idle system."""
    wanted = users.events_seen + events
    await until(lambda: users.events_seen >= wanted)


async def _in_time(record, what, waiting):
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            await waiting
        return True
    record.errors.append(f"gave up waiting for {what}")
    return False
