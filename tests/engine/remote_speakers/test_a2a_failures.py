"""An A2A agent that is down, late, forgetful or wrong."""

import base64
import sys

import pytest
from a2a.server.tasks import InMemoryTaskStore
from aiohttp import web

from nextspeaker import Engine, InvalidInputError
from support.a2a_agents import (
    artifact,
    asks,
    becomes,
    card_for,
    chat_with,
    chunk,
    done,
    error,
    result,
    stream,
    task,
    until_working,
)
from support.conversations import bodies, first, play, settle, shown
from support.model_server import CUT, Gate
from support.remote_speakers import alone
from support.remotes import status

MENDED = result({"task": task("COMPLETED", "Mended.")})
WORKING = {"task": task("WORKING")}
SMALL_LIMITS = {"message_bytes": 1000, "attachment_bytes": 1000, "variables_bytes": 1000}


async def failure(engine):
    paused = (await settle(engine))[-1].paused
    assert paused.reason == "speaker_failed"
    return paused.detail


async def after_resuming(engine):
    await engine.resume("c")
    return bodies(await settle(engine), "message")[-1].text


async def test_an_agent_that_is_down_pauses_and_is_resumed_unasked(store, agent):
    agent.will("Back.")
    await agent.stop()
    async with Engine(store, recover=True) as engine:
        events = engine.run(alone(agent.speaker()), conversation_id="c", task="Go.")
        assert (await first(events, "paused")).reason == "provider_unavailable"
        await agent.start()
        assert (await first(engine.watch("c", follow=True), "message")).text == "Back."


@pytest.mark.parametrize(
    "outage", [CUT, status(503), status(429), error(-32603), stream(), stream(b"data: {", CUT)]
)
async def test_an_outage_sends_the_same_message_again(engine, raw, outage):
    raw.will(outage, outage, MENDED)
    events = await play(engine, alone(raw.speaker()), task="Go.")
    assert shown(events) == ["Mended."]
    assert raw.messages == [raw.messages[0]] * 3


async def test_a_post_during_an_outage_does_not_change_the_message(engine, raw):
    raw.will(CUT, MENDED)
    await play(engine, chat_with(raw, retries=0))
    await engine.post("c", "One.")
    await settle(engine)
    await engine.post("c", "Meanwhile.", speaker="me", keep_floor=True)
    await after_resuming(engine)
    await engine.post("c", "Two.")
    await settle(engine)
    assert raw.messages[0] == raw.messages[1]
    assert raw.messages[2]["parts"] == [{"text": "Meanwhile.\n\nTwo."}]


@pytest.mark.parametrize("end", [[CUT], [], [b'data: {"jsonrpc":']])
async def test_a_stream_that_stops_early_is_no_answer(engine, raw, end):
    whole = task("COMPLETED", artifacts={"a": "Half and half."})
    raw.will(stream(WORKING, chunk("a", "Half"), *end), result(task("WORKING")), result(whole))
    events = await play(engine, alone(raw.speaker()), task="Go.")
    assert shown(events) == [it.text for it in bodies(events, "message")] == ["Half and half."]
    assert raw.calls == ["SendStreamingMessage", "GetTask", "GetTask"]


async def test_a_cut_connection_does_not_make_the_agent_work_twice(engine, agent):
    agent.will([gate := Gate(), done("Once.")])
    await engine.create(alone(agent.speaker()), conversation_id="c", task="Go.")
    await until_working(engine)
    agent.cut_connections()
    gate.open()
    assert bodies(await settle(engine), "message")[0].text == "Once."
    assert agent.texts == ["Go."]


async def test_an_answer_to_a_question_is_not_sent_again_if_the_task_has_it(engine, raw):
    def with_history(_):
        return web.json_response(result(task("COMPLETED", "Booked.", history=raw.messages)))

    raw.will(result({"task": task("INPUT_REQUIRED", "Where?")}), CUT, with_history)
    for post in ("A trip.", "Oslo."):
        reply = await engine.ask(chat_with(raw), post, conversation_id="c")
    assert (reply.text, len(raw.messages)) == ("Booked.", 2)


async def test_a_late_task_is_waited_for_again(engine, raw):
    raw.will(stream(WORKING, Gate()), result(task("COMPLETED", "At last.")))
    await play(engine, alone(raw.speaker(timeout="1s")), task="Go.")
    assert "its task 't' is not done within its timeout of 1 s" in await failure(engine)
    assert await after_resuming(engine) == "At last."
    assert len(raw.messages) == 1


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("FAILED", "failed: Why."),
        ("REJECTED", "was rejected: Why."),
        ("CANCELED", "was canceled: Why."),
        ("AUTH_REQUIRED", "needs authorization: Why."),
    ],
)
async def test_a_resume_tells_a_new_task_what_the_failed_one_knew(engine, agent, state, words):
    agent.will("Hello.", [asks("Where?")], [becomes(state, "Why.")], [done("Booked.")])
    await play(engine, chat_with(agent), task="Help.")
    for post in ("Hi.", "A trip.", "Oslo."):
        await engine.post("c", post)
        await settle(engine)
    assert f"its task '{agent.received[1].task_id}' {words}" in await failure(engine)
    assert await after_resuming(engine) == "Booked."
    *_, failed, new = agent.received
    assert agent.texts[-1] == "me: «A trip.»\n\nr: «Where?»\n\nme: «Oslo.»"
    assert new.context_id == failed.context_id
    assert new.task_id != failed.task_id
    assert new.message_id != failed.message_id


async def test_a_task_that_was_authorized_meanwhile_goes_on(engine, raw):
    raw.will(result({"task": task("AUTH_REQUIRED")}), result(task("COMPLETED", "Paid.")))
    await play(engine, alone(raw.speaker()), task="Pay.")
    assert (await after_resuming(engine), len(raw.messages)) == ("Paid.", 1)


async def test_an_agent_whose_code_raises(engine, agent):
    agent.will([lambda task: 1 / 0], "Mended.")
    await play(engine, alone(agent.speaker()), task="Go.")
    assert "' failed (a resume starts a new task)" in await failure(engine)
    assert await after_resuming(engine) == "Mended."


@pytest.mark.parametrize("words", ["it no longer knows its task", "has ended meanwhile"])
async def test_a_task_that_went_while_it_waited(engine, agent, words):
    agent.will([asks("Where?")], [done("Booked.")])
    await engine.ask(chat_with(agent), "A trip.", conversation_id="c")
    if "ended" in words:
        await agent.cancel_task(agent.received[0].task_id)
    else:
        await agent.stop()
        agent.tasks = InMemoryTaskStore()
        await agent.start()
    await engine.post("c", "Oslo.")
    assert words in await failure(engine)
    assert await after_resuming(engine) == "Booked."
    assert agent.texts == ["A trip.", "me: «A trip.»\n\nr: «Where?»\n\nme: «Oslo.»"]


async def test_an_agent_that_refuses_its_old_context_is_told_everything_again(engine, raw):
    raw.will(MENDED, error(-32602, "Unknown context."), MENDED)
    await engine.ask(chat_with(raw), "One.", conversation_id="c")
    await engine.post("c", "Two.")
    assert "Unknown context." in await failure(engine)
    await after_resuming(engine)
    assert [it.get("contextId") for it in raw.messages] == [None, "x", None]
    assert raw.messages[-1]["parts"] == [{"text": "me: «One.»\n\nr: «Mended.»\n\nme: «Two.»"}]


async def test_data_that_does_not_fit_is_asked_for_again(engine, agent):
    agent.will([artifact({"data": {"n": "two"}}), done()], [done("Two.", {"data": {"n": 2}})])
    await play(engine, alone(agent.speaker(output={"n": "integer"})), task="Go.")
    assert "does not fit the output of 'r'" in await failure(engine)
    assert await after_resuming(engine) == "Two."


def with_parts(*parts):
    return result({"message": {"messageId": "m", "parts": list(parts)}})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (status(401, "Who?"), "HTTP 401: Who?"),
        (status(307, location="/elsewhere"), "redirects are not followed"),
        (error(-32009, "Only 0.3."), "JSON-RPC error -32009 (VersionNotSupportedError): Only 0.3."),
        (lambda _: web.json_response(error(-32005), status=400), "ContentTypeNotSupportedError"),
        (status(200, "<html>"), "not a JSON-RPC response: <html>"),
        (result({"task": {"id": 5}}), "the wrong form"),
        (result({"task": {}}), "its task has no id"),
        (result({"kind": "task", "id": "t"}), "neither a task nor a message"),
        (result({"task": task("WORKING", id="t" * 2000)}), "an id of more than 1,024"),
        (with_parts({"text": "x" * 1001}), "input_limits.message_bytes"),
        (with_parts({"raw": base64.b64encode(b"x" * 1001).decode()}), "attachment_bytes"),
        (with_parts({"text": "x" * 100_000}), "input_limits leave room for"),
        (stream(WORKING, *[chunk("a", "x" * 400)] * 3), "input_limits.message_bytes"),
        (stream(WORKING, b"data: " + b"x" * 100_000, Gate()), "input_limits leave room for"),
        (stream(WORKING, *[chunk("a", "")] * 1001), "input_limits leave room for"),
    ],
)
async def test_a_refusal_or_a_bad_answer_pauses_until_it_is_mended(store, raw, answer, cause):
    raw.will(answer, MENDED)
    async with Engine(store, config={"input_limits": SMALL_LIMITS}) as engine:
        events = await play(engine, alone(raw.speaker()), task="Go.")
        assert cause in await failure(engine)
        assert (bodies(events, "message"), len(raw.calls)) == ([], 1)
        assert await after_resuming(engine) == "Mended."


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (status(404), "HTTP 404 for its card"),
        (status(302, location="/card"), "(redirects are not followed) for its card"),
        (status(200, "<html>"), "its card is not an agent card"),
        ({"supportedInterfaces": 5}, "its card is not an agent card"),
        ({"url": "/", "protocolVersion": "0.3.0"}, "no JSON-RPC interface for A2A 1.0"),
        ({"supportedInterfaces": [{"url": "/", "protocolBinding": "GRPC"}]}, "no JSON-RPC"),
        (card_for("http://127.0.0.1:port/"), "its card names a URL that cannot be used"),
        (status(200, " " * 2**21), "its card is larger than"),
    ],
)
async def test_a_card_that_cannot_be_used(engine, raw, card, cause):
    raw.card = card
    await play(engine, alone(raw.speaker()), task="Go.")
    assert cause in await failure(engine)
    assert len(raw.received) == 1


async def test_the_number_of_artifacts_is_bounded(engine, raw):
    raw.will(result({"task": task("COMPLETED", "", {str(n): "x" for n in range(1001)})}))
    await play(engine, alone(raw.speaker()), task="Go.")
    assert "more than 1,000 artifacts" in await failure(engine)


async def test_without_the_extra_nothing_is_stored(engine, raw, monkeypatch):
    monkeypatch.setitem(sys.modules, "a2a", None)
    with pytest.raises(InvalidInputError, match="needs the `a2a` extra") as raised:
        await engine.create(alone(raw.speaker()))
    assert raised.value.reason == "MISSING_EXTRA"
    assert (await engine.list_conversations(), await engine.list_graphs()) == ([], [])
