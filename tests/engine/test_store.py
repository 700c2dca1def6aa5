"""What is stored, and what survives."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nextspeaker import Engine, InvalidInputError
from nextspeaker.stores.sqlite.store import SqliteStore
from support.conversations import first, graph_of, models, outline, play, settle
from support.model_server import Gate, says


def query(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def copy_store(source, target):
    with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)
    return target


async def test_a_restart_after_any_commit_gives_the_same_transcript(model, store, monkeypatch):
    def reply(body):
        if "response_format" in body:
            return '{"next": "b"}'
        return "TERMINATE" if "Two" in str(body) else "One."

    model.otherwise = reply
    graph = graph_of({"a": {}, "b": ["Two. NEXT: a"], "c": ["never"]})
    copies, append = [], SqliteStore.append

    async def append_and_copy(self, changes):
        await append(self, changes)
        copies.append(copy_store(store, f"after-{len(copies)}.db"))

    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "append", append_and_copy)
        async with Engine(store) as engine:
            expected = outline(await play(engine, graph))
    assert len(copies) == 5  # the start, three turns, and the selection
    for copy in copies:
        async with Engine(copy, recover=True) as engine:
            assert outline(await settle(engine)) == expected


async def test_an_event_is_stored_before_it_is_published(engine, store):
    async for event in engine.run(graph_of({"a": ["x"], "b": ["y"]}), skip_deltas=True):
        assert query(store, f"SELECT kind FROM events WHERE seq = {event.seq}") == [(event.kind,)]


async def test_an_embedded_engine_drives_only_what_it_starts_or_resumes(model, store):
    model.will(says("Half", Gate()), "Whole.")
    async with Engine(store) as engine:
        await first(engine.run(graph_of(models("a")), conversation_id="c"), "delta")
    async with Engine(store) as engine:
        await play(engine, graph_of({"a": ["x"]}), conversation_id="other")
        assert len(model.requests) == 1
        await engine.resume("c")
        assert outline(await settle(engine)) == ["a: Whole.", "ended (completed)"]


async def test_two_engines_that_race_store_each_turn_once(model, store):
    slow, fast = Gate(), Gate()
    model.will(says(slow, "Stale."), says(fast, "Fresh."))
    async with Engine(store) as stale:
        await stale.create(graph_of(models("a")), conversation_id="c")
        await slow.reached.wait()
        async with Engine(store, recover=True) as fresh:
            fast.open()
            await settle(fresh)
        slow.open()
        assert outline(await settle(stale)) == ["a: Fresh.", "ended (completed)"]


async def test_the_owner_notices_another_processs_command(engine, model, store):
    model.will(says(gate := Gate()))
    await engine.create(graph_of(models("a")), conversation_id="c")
    await gate.reached.wait()
    async with Engine(store, drive=False) as other:
        await other.cancel("c")
    await gate.abandoned.wait()
    assert outline(await settle(engine)) == ["ended (cancelled)"]


async def test_deleting_removes_every_row(engine, store):
    await play(engine, graph_of({"a": ["x"]}), request_id="once")
    await engine.delete("c")
    tables = query(store, "SELECT name FROM sqlite_master WHERE type = 'table'")
    left = [name for (name,) in tables if query(store, f"SELECT 1 FROM {name}")]
    assert sorted(left) == ["graph_versions", "sqlite_sequence"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: query(path, "PRAGMA user_version = 999"), "a newer nextspeaker"),
        (lambda path: query(path, "PRAGMA application_id = 7"), "another program's database"),
        (lambda path: shutil.copy(__file__, path), "not a database"),
    ],
)
async def test_a_file_that_is_not_our_store_is_refused_and_left_alone(store, spoil, cause):
    async with Engine(store):
        pass
    spoil(store)
    contents = Path(store).read_bytes
    before = contents()
    with pytest.raises(InvalidInputError, match=cause):
        await Engine(store).__aenter__()
    assert contents() == before
