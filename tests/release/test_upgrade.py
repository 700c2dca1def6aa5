"""Upgrading a store: the migration is all or nothing, and the release can do no harm after it."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from itertools import count
from pathlib import Path

from nextspeaker import Engine
from nextspeaker.stores.sqlite.database import FORMAT_VERSION
from support.contents import contents
from support.conversations import graph_of, human, outline, play, settle
from support.processes import finish
from support.releases import as_far_as, recorded_bytes, restore, start_release
from support.stores import is_postgres, on_both_stores, query

pytestmark = on_both_stores

# It opens the store, and makes its other calls once it has read a line.
OLD_REPLICA = """
import asyncio, sys
from nextspeaker import Engine, Graph

async def main():
    async with Engine(sys.argv[1], drive=False) as engine:
        await engine.create(Graph(speakers={"me": {"kind": "human"}}), conversation_id="old")
        print("open", flush=True)
        await asyncio.to_thread(input)
        late = engine.create(Graph(speakers={"you": {"kind": "human"}}), conversation_id="late")
        for call in (engine.cancel("old"), engine.cancel("new"), late):
            try:
                print((await call).status)
            except Exception:
                print("refused")

asyncio.run(main())
"""


def format_and_columns(store):
    if is_postgres(store):
        sql = (
            "SELECT column_name FROM information_schema.columns WHERE table_name = 'graph_versions'"
        )
        return query(store, "SELECT version FROM format")[0][0], len(query(store, sql))
    return query(store, "PRAGMA user_version")[0][0], len(
        query(store, "PRAGMA table_info(graph_versions)")
    )


async def test_a_migration_that_is_killed_at_any_statement_is_all_or_nothing(request, store):
    restore(request, store, recorded_bytes(store))
    old, program = format_and_columns(store), Path(__file__).with_name("killed_migration.py")
    opener = await asyncio.create_subprocess_exec(
        sys.executable, program, store, stdin=PIPE, stdout=PIPE
    )
    for statements in count():
        opener.stdin.write(b"%d\n" % statements)
        code = int(await opener.stdout.readline())
        if format_and_columns(store) != old:
            break
        assert code == -signal.SIGKILL
    opener.stdin.close()
    await opener.wait()
    assert (old, format_and_columns(store)) == ((1, 5), (FORMAT_VERSION, 6))
    assert statements > 6
    known = json.loads(recorded_bytes(store, ".json"))["contents"]["default"]
    async with Engine(store, drive=False) as engine:
        assert as_far_as(await contents(engine), known) == known


async def test_the_release_refuses_to_open_an_upgraded_store(store, release):
    async with Engine(store):
        pass
    command = ["-m", "nextspeaker_service", "list", "--store", store]
    result = await finish(await start_release(release, *command))
    assert (result.code, "a newer nextspeaker wrote it" in result.err) == (2, True)


async def test_a_replica_of_the_release_that_was_left_running_damages_nothing(store, release):
    old = await start_release(release, "-c", OLD_REPLICA, store)
    assert await old.stdout.readline() == b"open\n"
    async with Engine(store) as engine:
        await play(engine, graph_of({"me": human()}), conversation_id="new")
        await engine.post("old", "Hi", keep_floor=True)
        *cancels, late = (await finish(old, "\n")).out.split()
        assert (cancels, late) == (["refused"] * 2, "waiting" if is_postgres(store) else "refused")
        for name in ["old", "new", *["late"] * is_postgres(store)]:
            await engine.post(name, "Bye")
            assert outline(await settle(engine, name))[-1] == "ended (completed)"
