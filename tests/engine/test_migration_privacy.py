"""What was private before a change of graph stays private, by every way of reading."""

import asyncio

import pytest

from nextspeaker import Attachment, Delta, Engine, NotFoundError
from nextspeaker.conversation.state import Address
from nextspeaker.stores.coordination import Previewed
from support.conversations import QUICK_RETRIES, bodies, collect, human, settle, yaml_of
from support.migrations import move, say, start
from support.model_server import Gate, calls, says
from support.stores import on_both_stores

pytestmark = on_both_stores

BEFORE = {
    "me": human(audience="doctor"),
    "doctor": {"tools": "name", "audience": "me"},
    "clerk": human(),
}
ADDRESS = Address("default", "c")
EDGES = {"me": "doctor", "doctor": "me"}
OPEN = {"me": human(), "doctor": {"tools": "name"}, "clerk": human()}
MEDIC = {"me": human(), "medic": {}, "clerk": human()}


@pytest.fixture
async def engine(model, store):
    async with Engine(store, config=QUICK_RETRIES | {"tools": {"name": "string:capwords"}}) as it:
        yield it


@pytest.fixture
async def file_id(engine, model):
    """Of a conversation in which "canary" was said in private, and "weather" to all."""
    model.will(calls(("name", {"s": "canary"})), "<think>canary</think>A canary, you say.")
    await start(engine, BEFORE, transitions=EDGES)
    await engine.post("c", "Fine weather.", speaker="clerk")
    events = await say(engine, "My canary.", attachments=[Attachment("a.txt", data=b"canary")])
    return bodies(events, "message")[1].attachments[0].id


async def ways_of_hearing(engine, viewer, file_id, word="canary", conversation_id="c"):
    """Those by which the word reaches the viewer."""
    events = await settle(engine, conversation_id, viewer=viewer)
    try:
        file = await engine.get_attachment(conversation_id, file_id, viewer=viewer)
    except NotFoundError:
        file = None
    read = {
        "watch": bodies(events, "message"),
        "tools": bodies(events, "tool_called") + bodies(events, "tool_returned"),
        "messages": await engine.list_messages(conversation_id, viewer=viewer),
        "memory": await engine.get_memory(conversation_id, viewer=viewer),
        "file": file and file.data,
        "search": await engine.search_messages(word, viewer=viewer),
        "search here": await engine.search_messages(
            word, viewer=viewer, conversation_id=conversation_id
        ),
        "list": [word for _ in await engine.list_conversations(query=word, viewer=viewer)],
    }
    return {way for way, found in read.items() if word in str(found).lower()}


EVERY_WAY = {"watch", "tools", "messages", "memory", "file", "search", "search here", "list"}


async def test_a_looser_audience_opens_nothing_that_is_past(engine, file_id):
    moved = await move(engine, OPEN | {"new": human()}, transitions=EDGES)
    await engine.fork("c", moved.last_seq, fork_id="f")
    for name in "cf":
        assert await ways_of_hearing(engine, "doctor", file_id, conversation_id=name) == EVERY_WAY
        for viewer in ("clerk", "new"):
            assert await ways_of_hearing(engine, viewer, file_id, conversation_id=name) == set()
    assert await ways_of_hearing(engine, "new", file_id, "weather") == EVERY_WAY - {"tools", "file"}


@pytest.mark.parametrize("is_indexed", [False, True])
async def test_a_memory_goes_with_the_speaker_and_not_with_its_name(
    engine, model, file_id, is_indexed
):
    if is_indexed:
        await engine.search_messages("canary")
    edges = {"me": "doctor", "doctor": "medic", "medic": "me"}
    await move(engine, MEDIC | {"doctor": {}}, {"doctor": "medic"}, transitions=edges)
    assert await ways_of_hearing(engine, "medic", file_id) == EVERY_WAY
    assert await ways_of_hearing(engine, "doctor", file_id) == set()
    assert await engine.list_messages("c", speaker="doctor") == []

    model.will("Hello.", "Hello again.")
    await say(engine, "Who is there?")
    assert ["canary" in model.prompt(n) for n in (-2, -1)] == [False, True]


@pytest.mark.parametrize("is_indexed", [False, True])
async def test_a_speaker_who_is_removed_and_added_again_is_a_stranger(engine, file_id, is_indexed):
    await move(engine, {"me": human(), "clerk": human()})
    if is_indexed:
        assert await engine.search_messages("canary", viewer="doctor") == []
    await move(engine, {"me": human(), "Doctor": {}, "clerk": human()})
    assert await ways_of_hearing(engine, "doctor", file_id) == set()
    heard = await engine.list_messages("c", viewer="me")
    assert [it.speaker for it in heard] == ["clerk", "me", "doctor (former)"]


async def test_a_namesake_is_not_shown_the_reasoning_behind_a_public_message(engine, model):
    model.will("<think>canary</think>Fine weather.")
    await start(engine, {"doctor": {}, "me": human()}, transitions=EDGES)
    await move(engine, MEDIC | {"doctor": {}}, {"doctor": "medic"})
    for viewer, is_own in {"medic": True, "doctor": False}.items():
        [hit] = await engine.search_messages("weather", viewer=viewer)
        [listed] = await engine.list_messages("c", viewer=viewer)
        [watched] = bodies(await settle(engine, viewer=viewer), "message")
        assert {"canary" in it.raw for it in (hit.message, listed, watched)} == {is_own}


async def test_summaries_and_recall_follow_a_rename(engine, model):
    def answer(body):
        is_summary = "summary" in str(body["messages"][0]).lower() and "Your name" not in str(body)
        return ("Of a canary." if "canary" in str(body) else "Of nothing.") if is_summary else "Hm."

    model.otherwise = answer
    summing = {"memory": {"kind": "summary", "max_tokens": 48}}
    await start(engine, BEFORE | {"doctor": summing}, transitions=EDGES)
    for text in ("My canary is yellow.", "Words. " * 20, "More words. " * 10):
        await say(engine, text)
    recalling = {"memory": {"kind": "message_buffer", "max_messages": 1, "recall": {"top_k": 2}}}
    for keys in (summing, recalling):
        speakers = {"me": human(audience=["medic", "doctor"]), "medic": keys, "doctor": keys}
        edges = {"me": "doctor", "doctor": "medic", "medic": "me"}
        renames = {"doctor": "medic"} if keys is summing else {}
        await move(engine, speakers, renames, transitions=edges)
        await say(engine, "What is yellow?")
        heard = [model.prompts_of(name)[-1] for name in ("medic", "doctor")]
        assert ["canary" in it for it in heard] == [True, False]
    assert "canary" not in str(await settle(engine, viewer="doctor"))


async def test_open_watchers_on_another_engine_follow_the_change(engine, model, store):
    speakers = {"me": human(), "doctor": {"tools": "name"}, "clerk": human(), "aide": ["x"]}
    await start(engine, speakers, transitions=EDGES)
    async with Engine(store, drive=False) as other:
        watches = [other.watch("c", viewer=it, follow=True) for it in ("clerk", "aide")]
        for watch in watches:
            await anext(watch)
        heard = asyncio.gather(*map(collect, watches))
        private = {"tools": "name", "audience": ["nurse"]}
        speakers = {"me": human(), "medic": private, "clerk": human(), "nurse": ["x"]}
        renames, edges = {"doctor": "medic", "aide": "nurse"}, {"me": "medic", "medic": "END"}
        await move(engine, speakers, renames, transitions=edges)
        model.will(calls(("name", {"s": "canary"})), "A canary.")
        await say(engine, "Hi.")
        clerk, nurse = await heard
    assert "canary" not in str(clerk).lower()
    assert [it.result for it in bodies(nurse, "tool_returned")] == ["Canary"]


async def test_a_reply_that_was_under_way_is_previewed_by_its_old_audience(engine, model):
    model.will(says("A canary", gate := Gate()), "Fine weather.")
    await engine.put_graph(yaml_of(BEFORE, transitions=EDGES))
    await engine.create("test", conversation_id="c")
    slow = engine.watch("c", viewer="clerk", follow=True)
    await anext(slow)
    engine._runtime.hub.invalidate(ADDRESS, 1)  # so it next reads the log, ahead of the deltas
    await engine.post("c", "Hi.", speaker="me")
    await gate.reached.wait()
    await engine.pause("c")
    await move(engine, OPEN, transitions={"me": "doctor", "doctor": "END"})
    await engine.resume("c")
    heard = str(await collect(slow))
    assert ("canary" in heard, "weather" in heard) == (False, True)


async def test_a_preview_that_overtakes_the_news_of_a_change_has_the_new_audience(engine, store):
    await start(engine, OPEN, transitions=EDGES)
    async with Engine(store, drive=False) as other:
        watch = other.watch("c", viewer="clerk", follow=True)
        await anext(watch), await anext(watch)
        preview = Delta(speaker="doctor", turn=2, attempt=1, text="A canary.")
        other._runtime.hub.hear(Previewed(ADDRESS, preview, 0, graph_changes=1), "a replica")
        await move(engine, BEFORE, transitions=EDGES)
        await engine.cancel("c")
        assert "canary" not in str(await collect(watch))
