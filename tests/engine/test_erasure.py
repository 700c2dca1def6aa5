"""What is deleted from a SQLite store can be read in none of its files."""

import asyncio
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from nextspeaker import Attachment, Engine, NotFoundError, UnavailableError
from nextspeaker.stores.sqlite import index_statements
from support.conversations import first, graph_of, human, settle, until
from support.credentials import api_key
from support.group_graphs import group
from support.model_server import Gate, says
from support.processes import nextspeaker
from support.stores import query

CHAT = graph_of({"me": human(), "you": human()})
_SEARCH = """
import glob, sys
print(*(it for it in glob.glob(sys.argv[1] + "*") if sys.argv[2].encode() in open(it, "rb").read()))
"""


def files_with(text, store):
    """In another process, since closing a file drops every lock that this one has on it."""
    command = [sys.executable, "-ISc", _SEARCH, store, text]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


async def confide(engine, conversation_id="c", secret="CANARY"):
    await engine.create(CHAT, conversation_id=conversation_id, task=secret)
    await engine.post(conversation_id, f"My code is {secret}. " * 500, author=secret)


@contextmanager
def long_read(store):
    with closing(sqlite3.connect(store, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        yield


@pytest.fixture(autouse=True)
def plain_build(monkeypatch):
    """Some builds of SQLite overwrite deleted rows by default, and most do not."""
    connect = sqlite3.connect

    def connect_plainly(*args, **options):
        (db := connect(*args, **options)).execute("PRAGMA secure_delete = OFF")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_plainly)


@pytest.mark.parametrize("megabytes", [0, 40])
async def test_text_is_in_no_file_once_delete_returns(engine, store, megabytes):
    query(store, f"CREATE TABLE ballast AS SELECT zeroblob({megabytes} << 20)")
    await confide(engine)
    await confide(engine, "kept", "SPARROW")
    assert files_with("CANARY", store)
    await engine.delete("c")
    assert files_with("CANARY", store) == []
    assert "SPARROW" in (await engine.list_messages("kept"))[-1].text
    assert query(store, "PRAGMA integrity_check") == [("ok",)]


async def test_no_copy_is_left_where_a_row_was_before_it_moved(engine, store):
    chance, names = random.Random(1), [f"c{number}" for number in range(60)]
    for name in names:
        await engine.create(CHAT, conversation_id=name, task=f"<{name}>" * chance.randint(1, 99))
    for name in chance.choices(names, k=600):
        await engine.post(name, f"<{name}>" * chance.randint(1, 150))
    for name in chance.sample(names, len(names)):
        await engine.delete(name)
        assert files_with(f"<{name}>", store) == []


async def test_what_an_earlier_version_left_in_free_pages_goes_too(store):
    async with Engine(store) as engine:
        await confide(engine)
        query(store, "CREATE TABLE copied AS SELECT * FROM events")
        query(store, "DROP TABLE copied")
        await engine.delete("c")
        assert files_with("CANARY", store) == []


async def test_a_delete_waits_for_a_reader_and_holds_up_no_other_write(engine, store):
    await confide(engine)
    with long_read(store):
        deleting = asyncio.create_task(engine.delete("c"))
        await until(lambda: not query(store, "SELECT 1 FROM events"))
        await confide(engine, "next", "SPARROW")
        assert not deleting.done()
    await deleting
    assert files_with("CANARY", store) == []


async def test_a_delete_that_a_reader_outlasts_says_so_and_is_finished_later(engine, store):
    await confide(engine)
    watcher = asyncio.create_task(settle(engine, follow=True))
    with long_read(store):
        with pytest.raises(UnavailableError, match="deleted, but its text is not yet erased"):
            await engine.delete("c")
        with pytest.raises(NotFoundError):
            await watcher
    await until(lambda: not files_with("CANARY", store))


async def test_deletes_beside_a_busy_server_in_another_process(servers, store):
    server = await servers.start()
    async with Engine(store) as engine:
        await engine.create(CHAT, conversation_id="busy")

        async def keep_busy():
            while True:
                await server.client.post("busy", "Again.")
                await server.client.list_messages("busy")

        busy = asyncio.create_task(keep_busy())
        for deleter in [engine, server.client] * 3:
            await confide(engine)
            await deleter.delete("c")
            assert files_with("CANARY", store) == []
        assert not busy.done()
        busy.cancel()
    assert query(store, "PRAGMA integrity_check") == [("ok",)]


async def test_retention_erases(store):
    async with Engine(store, config={"retention": "50ms"}, recover=True) as engine:
        await engine.create(graph_of({"a": ["Done. TERMINATE"]}), task="CANARY")
        await until(lambda: not files_with("CANARY", store))


async def test_a_server_erases_what_a_process_that_died_had_deleted(store):
    async with Engine(store) as bystander:
        await confide(bystander)
        for table in ("conversations", "events", "participants"):
            query(store, f"DELETE FROM {table}")
        assert files_with("CANARY", store)
        async with Engine(store, recover=True):
            await until(lambda: not files_with("CANARY", store))


async def test_a_revoked_key_is_erased(engine, store):
    await api_key(store)
    ((key_id, digest),) = query(store, "SELECT id, digest FROM api_keys")
    assert (await nextspeaker("keys", "revoke", key_id, "--store", store)).code == 0
    assert files_with(digest, store) == []


@pytest.mark.parametrize("megabytes", [0, 40])
async def test_an_erasure_by_labels_leaves_no_text_term_or_label_in_any_file(
    engine, store, megabytes
):
    query(store, f"CREATE TABLE ballast AS SELECT zeroblob({megabytes} << 20)")
    for number in range(12):
        for name, secret in [("zqannx", "qzxjkv"), ("bob", "sparrow")]:
            made = await engine.create(CHAT, task=secret, labels={"customer": name})
            text = f"My code is {secret}{number}. " * 40 * number
            file = Attachment(name="a.txt", media_type="text/plain", data=secret.encode())
            await engine.post(made.id, text, author=secret, attachments=[file])
            await engine.fork(made.id, (await engine.get(made.id)).last_seq)
        await engine.search_messages("code")  # so that the index has many segments
    assert query(store, "SELECT count(*) FROM message_terms('qzxjkv11')") == [(2,)]
    assert await engine.erase_conversations({"customer": "zqannx"}) == 24
    assert files_with("zxjkv", store) == files_with("qannx", store) == []
    assert query(store, "PRAGMA freelist_count") == [(0,)]  # it was rebuilt
    assert len(await engine.search_messages("sparrow11")) == 2


@pytest.mark.parametrize("by_labels", [False, True])
async def test_messages_that_are_still_held_leave_the_files_too(engine, model, store, by_labels):
    """They are in events of other kinds, and in the snapshot."""
    model.otherwise = lambda body: says(Gate())
    members = {"team": CHAT, "ann": human(), "slow": {}}
    graph = graph_of({"board": group(*members), **members, "late": human(when_busy="queue")})
    await engine.create(graph, conversation_id="c", labels={"customer": "ada"})
    await first(engine.watch("c"), "child_started")
    for seat in ("ann", "late", "me"):
        file = Attachment("a.txt", data=f"qzxjkv {seat}".encode())
        author = f"qzxjkv-{seat}"
        await engine.post("c", "qzxjkv " * 900, speaker=seat, author=author, attachments=[file])
    kinds = query(store, "SELECT kind FROM events WHERE instr(body, 'qzxjkv') ORDER BY kind")
    assert kinds == [("member_replied",), ("message",), ("post_queued",)]  # one is the child's
    assert files_with("zxjkv", store)
    await (engine.erase_conversations({"customer": "ada"}) if by_labels else engine.delete("c"))
    assert files_with("zxjkv", store) == []


async def test_a_deleted_document_leaves_the_files_too(engine, store):
    await engine.put_document("help", "kept", text="sparrow")
    await engine.put_document("help", "gone", text="qzxjkv")
    assert files_with("zxjkv", store)
    await engine.delete_document("help", "gone")
    await until(lambda: not files_with("zxjkv", store))


async def test_deletes_do_not_wear_the_index_out(engine, store):
    """In SQLite 3.40, each 'optimize' adds to this record, until the table cannot be opened."""
    await engine.create(CHAT, task=" ".join(f"word{number}" for number in range(3000)))
    sizes = set()
    for _ in range(8):
        await confide(engine)
        await engine.search_messages("code")
        await engine.delete("c")
        sizes.update(query(store, "SELECT length(block) FROM message_terms_data WHERE id = 10"))
    assert len(sizes) == 1
    assert files_with("anari", store) == []


async def test_an_index_too_large_to_sweep_on_each_delete_is_swept_by_an_erasure(
    engine, store, monkeypatch
):
    monkeypatch.setattr(index_statements, "_MOST_SWEPT_PAGES", 0)
    await confide(engine, secret="qzxjkv")
    await engine.search_messages("code")
    await engine.delete("c")
    assert files_with("zxjkv", store)
    await engine.erase_conversations({"customer": "anyone"})
    assert files_with("zxjkv", store) == []
