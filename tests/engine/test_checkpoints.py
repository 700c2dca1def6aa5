"""Before 3.51.3, SQLite can lose commits if one process writes just as another makes a checkpoint.

That race is too narrow to bring about, so these check that its two sides cannot meet.
"""

import os
import sqlite3
from contextlib import closing

from nextspeaker import Engine
from support.conversations import graph_of, human

CHAT = graph_of({"me": human(), "you": human()}, limits={"max_turns": 1000})


async def write_megabytes(engine, megabytes):
    await engine.create(CHAT, conversation_id="c")
    for _ in range(megabytes * 20):
        await engine.post("c", "word " * 10_000)


async def test_nobody_can_write_during_a_checkpoint(store, monkeypatch):
    connect, connections, could_write = sqlite3.connect, [], []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(store, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    could_write.append(True)
                except sqlite3.OperationalError:
                    could_write.append(False)

    def connect_and_watch(*args, **options):
        connections.append(db := connect(*args, **options))
        db.set_trace_callback(try_to_write)
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_and_watch)
    async with Engine(store) as engine:
        await write_megabytes(engine, 6)
        await engine.delete("c")
        for writer in (it for it in connections if it.total_changes):
            assert writer.execute("PRAGMA wal_autocheckpoint").fetchall() == [(0,)]
    assert set(could_write) == {False}


async def test_the_log_stays_short(store):
    async with Engine(store) as engine:
        await write_megabytes(engine, 16)
        assert os.path.getsize(f"{store}-wal") < 8 * 2**20
