"""A task that is cancelled just as its wait ends still stops. Otherwise, closing waits for it."""

import asyncio

import pytest

from nextspeaker.base.background import wait_at_most
from nextspeaker.stores.postgres.database import Database
from support.conversations import until
from support.stores import on_postgres

at_any_moment = pytest.mark.parametrize("rounds", range(5))


async def stops_if_cancelled_after(rounds, task):
    for _ in range(rounds):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return task.cancelled()


@at_any_moment
async def test_one_that_waits_for_an_event(rounds):
    async def chore():
        await wait_at_most(60, event)
        await asyncio.sleep(1)

    event = asyncio.Event()
    task = asyncio.create_task(chore())
    await asyncio.sleep(0)
    event.set()
    assert await stops_if_cancelled_after(rounds, task)


@on_postgres
@at_any_moment
async def test_one_that_waits_for_a_connection(store, rounds):
    await (database := Database(store, connections=1)).open()
    async with database.pool as pool:
        async with pool.connection():
            task = asyncio.create_task(database.rows("SELECT pg_sleep(1)"))
            await until(lambda: pool.get_stats()["requests_waiting"])
        assert await stops_if_cancelled_after(rounds, task)
        assert await database.rows("SELECT 1") == [(1,)]  # the one connection was given back
