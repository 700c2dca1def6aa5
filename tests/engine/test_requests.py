"""A request id makes a repeat harmless, and stands for one call alone."""

import asyncio

import pytest

from nextspeaker import AlreadyExistsError
from support.conversations import graph_of, human, play
from support.stores import on_both_stores

pytestmark = on_both_stores

ROOM = graph_of({"me": human(), "you": human()})
FAMILY = graph_of({"team": ROOM})


async def test_a_fork_with_the_request_id_that_made_its_source_is_a_new_conversation(engine):
    source = await engine.create(ROOM, request_id="r")
    fork = await engine.fork(source.id, 2, request_id="r")
    assert (fork.id != source.id, fork.status) == (True, "paused")
    assert await engine.fork(source.id, 2, request_id="r") == fork
    assert await engine.create(ROOM, request_id="r") == source
    second = await engine.fork(fork.id, 2, request_id="r")
    assert len({source.id, fork.id, second.id}) == len(await engine.list_conversations()) == 3


async def test_an_id_that_another_kind_of_call_took_is_not_a_repeat(engine):
    await engine.create(ROOM, conversation_id="c", request_id="r")
    await engine.fork("c", 2, fork_id="f", request_id="r")
    with pytest.raises(AlreadyExistsError):
        await engine.fork("c", 2, fork_id="c", request_id="r")
    with pytest.raises(AlreadyExistsError):
        await engine.create(ROOM, conversation_id="f", request_id="r")
    await engine.create(ROOM, conversation_id="d")
    with pytest.raises(AlreadyExistsError):
        await engine.fork("d", 2, fork_id="f", request_id="r")


@pytest.mark.parametrize("graph", [ROOM, FAMILY], ids=["alone", "with a child"])
async def test_the_retry_of_a_resume_that_changed_nothing_does_not_undo_a_pause(engine, graph):
    events = await play(engine, graph)
    assert (await engine.resume("c", request_id="r")).last_seq == len(events)
    await engine.pause("c")
    assert (await engine.resume("c", request_id="r")).status == "paused"
    assert (await engine.resume("c", request_id="another")).status == "waiting"


async def test_the_retry_of_a_pause_that_changed_nothing_does_not_undo_a_resume(engine):
    await engine.create(ROOM, conversation_id="c", paused=True)
    await engine.pause("c", request_id="r")
    await engine.resume("c")
    assert (await engine.pause("c", request_id="r")).status == "waiting"


async def test_repeats_that_race_and_change_nothing_all_succeed(engine):
    await play(engine, ROOM)
    answers = await asyncio.gather(*(engine.resume("c", request_id="r") for _ in range(20)))
    assert {(it.status, it.last_seq) for it in answers} == {("waiting", 2)}
