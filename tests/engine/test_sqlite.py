"""What is particular to SQLite."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nextspeaker import Engine, InvalidInputError, RefusedError
from nextspeaker.stores.sqlite.store import SqliteStore
from support.conversations import graph_of, models, outline, play, settle
from support.model_server import Gate, says
from support.stores import query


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


async def test_a_second_server_is_refused_until_the_first_has_gone(store, tmp_path):
    (tmp_path / "alias.db").symlink_to(store)
    async with Engine(store, recover=True):
        with pytest.raises(RefusedError, match="another server is using"):
            await Engine("alias.db", recover=True).__aenter__()
    async with Engine(store, recover=True) as engine:
        assert await engine.list_conversations() == []
