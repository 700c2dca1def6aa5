"""A window in pages, and how much is read and held for one."""

import asyncio
import tracemalloc
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from nextspeaker import Attachment, InvalidInputError
from nextspeaker.speakers.history import History
from support.conversations import graph_of, human, settle
from support.model_server import Gate, calls, says
from support.stores import with_each_store

ROOM = graph_of({"a": human(), "b": human()}, limits={"max_turns": 1000})
LONG = "word " * 20_000


async def pages_of(engine, size, **options):
    pages = [await engine.get_memory("c", page_size=size, **options)]
    while token := pages[-1].next_page_token:
        pages.append(await engine.get_memory("c", page_size=size, page_token=token, **options))
    return pages


async def eventful(engine, model):
    """It has private posts, a document, tool calls, and posts that a reply never heard."""

    def look(n: int):
        return "result " * 30

    speakers = {"me": human(), "aside": human(), "bot": {"tools": [look]}}
    edges = {"me": "bot", "bot": ["me", "aside"], "aside": "me"}
    await engine.create(graph_of(speakers, transitions=edges), conversation_id="c")
    note = Attachment(name="note.txt", media_type="text/plain", data=b"noted " * 20)
    for n in range(12):
        model.will(calls(("look", {"n": n})), says(gate := Gate(), f"Reply {n}. NEXT: me"))
        await engine.post("c", f"Secret {n}", speaker="aside", audience=["me"])
        await engine.post("c", f"Question {n}", speaker="me", attachments=[note] * (n % 3 == 0))
        await gate.reached.wait()
        for late in range(n % 3):
            await engine.post("c", f"Late {n}.{late}", speaker="me")
        gate.open()
        await settle(engine)


@with_each_store
async def test_the_whole_and_its_pages_hold_the_window_that_a_model_is_shown(engine, model):
    await eventful(engine, model)
    state = await engine._load("c")
    plan = await engine._runtime.catalog.plan_of(state)
    history = await History.of(engine._runtime.store, state)
    windows = [{"kind": "full"}]
    windows += [{"kind": "message_buffer", "max_messages": n} for n in range(1, 12)]
    windows += [{"kind": "token_buffer", "max_tokens": n} for n in (8, 30, 100, 170, 400, 900)]
    for viewer in ("", "bot"):
        for keys in windows:
            shown = await history.window(viewer, replace(plan.memory_of(viewer), **keys))
            whole = await engine.get_memory("c", viewer=viewer, **keys)
            assert [it.text for it in whole.messages] == [it.stored.text for it in shown.entries]
            assert (whole.tokens, whole.next_page_token) == (shown.tokens, "")
            pages = await pages_of(engine, 2, viewer=viewer, **keys)
            assert [it for page in pages for it in page.messages] == list(whole.messages)
            assert {len(page.messages) for page in pages[:-1]} <= {2}


async def test_later_messages_do_not_move_a_window_that_is_being_read(engine):
    await engine.create(ROOM, conversation_id="c")
    for n in range(6):
        await engine.post("c", str(n))
    keys = {"kind": "message_buffer", "max_messages": 4, "format": "text", "page_size": 3}
    first = await engine.get_memory("c", **keys)
    await engine.post("c", "later")
    second = await engine.get_memory("c", **keys, page_token=first.next_page_token)
    assert first.text == "Human (a): 2\nHuman (b): 3\nHuman (a): 4"
    assert (second.text, second.next_page_token) == ("Human (b): 5", "")


async def test_a_bad_page_is_refused(engine):
    await engine.create(ROOM, conversation_id="c")
    for text in "ab":
        await engine.post("c", text)
    of_messages = (await engine.list_messages("c", page_size=1)).next_page_token
    for token in ("nonsense", of_messages):
        with pytest.raises(InvalidInputError, match="did not come from this listing"):
            await engine.get_memory("c", page_token=token)
    with pytest.raises(InvalidInputError, match="page_size must be 0 or more"):
        await engine.get_memory("c", page_size=-1)


@contextmanager
def holding_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("keep_floor", [False, True])
async def test_pages_of_a_long_history_hold_little_and_read_it_about_once(
    engine, monkeypatch, keep_floor
):
    await engine.create(ROOM, conversation_id="c")
    for n in range(150):  # 30 MB, with `raw`
        await engine.post("c", f"{n} {LONG}", keep_floor=keep_floor)
    await engine.search_messages("word")  # so that indexing is over
    store, read = engine._runtime.store, []

    async def counted(address, query, real=store.read):
        read.append(len(events := await real(address, query)))
        return events

    monkeypatch.setattr(store, "read", counted)
    with holding_under(10):
        await engine.get_memory("c", kind="token_buffer", max_tokens=10**9, page_size=1000)
        await engine.list_messages("c")
    read.clear()
    pages = await pages_of(engine, 1000, kind="full")
    assert [it.text.split()[0] for page in pages for it in page.messages] == [*map(str, range(150))]
    assert sum(read) < 5 * 150  # reading on to the end for each page would take 3,500


async def test_a_long_run_of_posts_keeps_its_place_around_a_reply(engine, model):
    model.will(says(gate := Gate(), "Reply. NEXT: me"))
    await engine.create(graph_of({"me": human(), "bot": {}}), conversation_id="c")
    for n in range(8):
        await engine.post("c", f"early{n} {LONG}", keep_floor=True)
    await engine.post("c", "Go")
    await gate.reached.wait()
    for n in range(8):
        await engine.post("c", f"late{n} {LONG}")
    gate.open()
    await settle(engine)
    pages = await pages_of(engine, 1000, kind="full")
    assert [it.text.split()[0] for page in pages for it in page.messages] == [
        *(f"early{n}" for n in range(8)),
        *("Go", "Reply."),
        *(f"late{n}" for n in range(8)),
    ]


async def test_a_short_prompt_is_rebuilt_without_holding_what_it_left_out(engine, model):
    model.will("Hello. NEXT: a")
    graph = graph_of({"a": human(), "b": human(), "bot": {}}, limits={"max_turns": 1000})
    await engine.create(graph, conversation_id="d")
    for n in range(100):
        await engine.post("d", LONG, next="ba"[n % 2])
    await engine.post("d", "Hi", next="bot")
    await settle(engine, "d")
    await engine.search_messages("word")
    with holding_under(10):
        prompt = await engine.get_prompt("d", 102)
    assert (prompt.exact, prompt.details[0].left_out) == (True, 100)


async def test_a_watcher_that_has_stopped_reading_holds_little_and_misses_nothing(engine):
    await engine.create(ROOM, conversation_id="c")
    events = engine.watch("c", follow=True)
    seen = [await anext(events)]
    with holding_under(16):
        for n in range(40):
            file = Attachment(name="f", media_type="image/x-raw", data=bytes([n]) * 2**20)
            await engine.post("c", "Here", attachments=[file])
    await engine.cancel("c")
    seen += [event async for event in events]
    assert seen == await settle(engine)


async def test_large_forks_take_turns(engine):
    await engine.create(ROOM, conversation_id="c")
    for _ in range(75):  # 15 MB
        await engine.post("c", LONG)
    await engine.search_messages("word")
    end = (await engine.get("c")).last_seq
    with holding_under(110):
        forks = await asyncio.gather(*(engine.fork("c", end) for _ in range(8)))
    assert [it.turns for it in forks] == [75] * 8
