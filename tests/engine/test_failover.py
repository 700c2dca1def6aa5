"""A real primary and its streaming standby change places."""

import asyncio
from contextlib import closing, suppress
from typing import NamedTuple

import pytest

from nextspeaker import Engine, UnavailableError
from support.conversations import first, graph_of, human, models, outline, settle, until
from support.model_server import Gate, says
from support.pgbouncer import pgbouncer
from support.postgres import Cluster, find_binaries
from support.processes import missing, nextspeaker
from support.stores import query

CHAT = graph_of({"me": human(), "you": human()})


class Pair(NamedTuple):
    primary: Cluster
    standby: Cluster

    def catch_up(self):
        ((position,),) = query(url_of(self.primary), "SELECT pg_current_wal_lsn()")
        replayed = f"SELECT WHERE pg_last_wal_replay_lsn() >= '{position}'"
        return until(lambda: query(url_of(self.standby), f"SELECT EXISTS ({replayed})")[0][0])


@pytest.fixture
def pair():
    binaries = find_binaries() or missing("PostgreSQL")
    with closing(Cluster(binaries)) as primary, closing(Cluster(binaries, primary)) as standby:
        yield Pair(primary, standby)


def url_of(*clusters):
    return f"postgresql://postgres@{','.join(f'127.0.0.1:{it.port}' for it in clusters)}/postgres"


async def once_available(call):
    while True:
        with suppress(UnavailableError):
            return await call()
        await asyncio.sleep(0.05)


async def test_work_goes_on_when_the_old_primary_comes_back_as_a_standby(pair, model):
    model.will(says(gate := Gate(), "Kept."))
    async with Engine(url_of(*pair), recover=True) as engine:
        await engine.create(graph_of(models("a")), conversation_id="c")
        await gate.reached.wait()
        # These block the loop, so the engine looks again only once both servers answer.
        pair.primary.stop()
        pair.standby.promote()
        pair.primary.follow(pair.standby)
        gate.open()
        await once_available(lambda: engine.create(CHAT))
        events = await once_available(lambda: settle(engine))
    assert outline(events) == ["a: Kept.", "ended (completed)"]


async def test_the_primary_is_found_wherever_the_url_lists_it(pair):
    async with Engine(url_of(pair.standby, pair.primary)) as engine:
        await engine.create(CHAT)


async def test_a_standby_is_not_read_while_the_primary_is_away(pair):
    async with Engine(url_of(*pair), drive=False) as engine:
        await pair.catch_up()
        pair.primary.stop()
        for _ in range(3):  # past the connections that were open
            with pytest.raises(UnavailableError):
                await engine.list_conversations()
        pair.standby.promote()
        assert await once_available(engine.list_conversations) == []


async def test_connections_that_outlive_a_switchover_are_given_up(pair, model):
    """The old primary is fenced by making it read-only, which closes nothing."""
    model.will(says(watching := Gate(), "So far", Gate()))
    async with Engine(url_of(*pair)) as engine:
        await pair.catch_up()
        query(url_of(pair.primary), "ALTER SYSTEM SET default_transaction_read_only = on")
        query(url_of(pair.primary), "SELECT pg_reload_conf()")
        pair.standby.promote()
        await once_available(lambda: engine.create(CHAT))
        listeners = "SELECT 1 FROM pg_stat_activity WHERE query = 'LISTEN nextspeaker'"
        await until(lambda: query(url_of(pair.standby), listeners))
        async with Engine(url_of(pair.standby)) as other:
            await other.create(graph_of(models("a")), conversation_id="c")
            await anext(events := engine.watch("c"))
            watching.open()
            assert (await first(events, "delta")).text == "So far"


@pytest.mark.parametrize("said_in", ["url", "environment"])
async def test_a_chosen_kind_of_server_is_kept(pair, monkeypatch, said_in):
    async with Engine(url := url_of(*pair)):
        await pair.catch_up()
    if said_in == "url":
        url += "?target_session_attrs=standby"
    else:
        monkeypatch.setenv("PGTARGETSESSIONATTRS", "standby")
    assert "read-only" in (await nextspeaker("keys", "create", "--store", url)).err


async def test_a_command_can_still_read_from_a_standby_alone(pair):
    async with Engine(url_of(pair.primary)) as engine:
        await engine.create(CHAT, conversation_id="ticket-1")
    await pair.catch_up()
    assert "ticket-1" in (await nextspeaker("list", "--store", url_of(pair.standby))).out


async def test_a_pooler_that_met_its_server_as_a_standby_serves_it_once_promoted(pair):
    async with Engine(url_of(pair.primary)):
        await pair.catch_up()
    async with pgbouncer(url_of(pair.standby), pool_mode="session") as url:
        assert (await nextspeaker("keys", "list", "--store", url)).code == 0
        pair.primary.stop()
        pair.standby.promote()
        async with Engine(url) as engine:
            await engine.create(CHAT)


async def test_a_store_that_takes_no_writes_is_not_healthy(pair):
    async with Engine(url_of(pair.primary)) as engine:
        await engine.ping()
    await pair.catch_up()
    async with Engine(url_of(pair.standby), drive=False) as engine:
        with pytest.raises(UnavailableError, match="read-only"):
            await engine.ping()
