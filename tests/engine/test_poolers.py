"""Behind a real PgBouncer, the store works or is refused at once."""

import asyncio
from contextlib import ExitStack

import psycopg
import pytest

from nextspeaker import Engine, InvalidInputError
from support.conversations import first, graph_of, models, outline, settle
from support.model_server import Gate, says
from support.pgbouncer import pgbouncer
from support.processes import nextspeaker
from support.stores import on_postgres, query

pytestmark = on_postgres


def warm_up(url, sessions):
    with ExitStack() as stack:
        for _ in range(sessions):
            stack.enter_context(psycopg.connect(url)).execute("SELECT 1")


@pytest.mark.parametrize(
    ("settings", "idle_sessions"),
    [
        ({}, 0),
        ({}, 5),
        ({"default_pool_size": 1}, 1),
        ({"server_round_robin": 1}, 2),
        ({"server_round_robin": 1}, 3),
        ({"server_reset_query_always": 1}, 0),
        ({"pool_mode": "statement"}, 0),
    ],
    ids=str,
)
async def test_a_pooler_that_shares_sessions_is_refused(store, settings, idle_sessions):
    async with pgbouncer(store, **{"pool_mode": "transaction", **settings}) as url:
        warm_up(url, idle_sessions)
        with pytest.raises(InvalidInputError, match="set pool_mode = session"):
            async with Engine(url):
                pass
        with psycopg.connect(url, autocommit=True) as other_program:
            assert "nextspeaker" not in other_program.execute("SHOW search_path").fetchone()[0]
    assert query(store, "SELECT to_regnamespace('nextspeaker')") == [(None,)]


async def test_serve_says_why_in_one_line(store):
    async with pgbouncer(store, pool_mode="transaction") as url:
        result = await nextspeaker("serve", "--store", url, "--listen", "127.0.0.1:0")
    assert result.code == 2
    (line,) = result.err.splitlines()
    assert "transaction mode" in line


@pytest.mark.parametrize("round_robin", [0, 1])
async def test_replicas_work_and_hear_each_other_in_session_mode(store, model, round_robin):
    model.will(says(watching := Gate(), "So far", shown := Gate(), "."))
    async with (
        pgbouncer(store, pool_mode="session", server_round_robin=round_robin) as url,
        Engine(url, recover=True) as driver,
        Engine(url, drive=False) as watcher,
    ):
        await driver.create(graph_of(models("a")), conversation_id="c")
        await anext(events := watcher.watch("c"))
        watching.open()
        assert (await first(events, "delta")).text == "So far"  # only a notification carries it
        shown.open()
        assert outline(await settle(watcher)) == ["a: So far.", "ended (completed)"]


async def test_replicas_that_start_together_in_session_mode_are_not_refused(store):
    async def start(url):
        async with Engine(url, recover=True) as engine:
            return await engine.list_conversations()

    async with pgbouncer(store, pool_mode="session") as url:
        assert await asyncio.gather(*(start(url) for _ in range(3))) == [[], [], []]


async def test_a_full_pool_is_not_taken_for_a_shared_one(store):
    async with pgbouncer(store, pool_mode="session", default_pool_size=1) as url:
        assert (await nextspeaker("keys", "create", "--store", url)).code == 0
