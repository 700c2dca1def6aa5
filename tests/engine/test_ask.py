"""`ask` has one seat, and can neither speak nor hear as another."""

from contextlib import asynccontextmanager

import pytest

from nextspeaker import Engine, InvalidInputError, RefusedError
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of, human, outline, settle, yaml_of
from support.model_server import Refusal

SPEAKERS = {
    "customer": human(sets="mood"),
    "clerk": ["I will ask."],
    "notes": {"kind": "script", "replies": "They lie.", "audience": "approver"},
    "approver": human(),
    "refund": ["Paid."],
}
KEYS = {
    "transitions": {
        "customer": "clerk",
        "clerk": "notes",
        "notes": "approver",
        "approver": "refund",
    },
    "variables": {"mood": ""},
    "name": "desk",
}
DESK = yaml_of(SPEAKERS, **KEYS)


@pytest.fixture(params=["engine", "client"])
async def desk(request, model, store):
    async with open_api(request.param, store) as desk:
        await desk.put_graph(DESK)
        yield desk


@asynccontextmanager
async def open_api(kind, store):
    if kind == "engine":
        async with Engine(store) as engine:
            yield engine
    else:
        served = serving(Engine(store, recover=True), "127.0.0.1:0")
        async with served as addresses, Client(addresses.grpc) as client:
            yield client


async def said(desk, conversation_id="c"):
    return [(it.speaker, it.text, it.turn) for it in await desk.list_messages(conversation_id)]


async def test_the_answer_is_the_last_message_that_the_seat_hears(desk):
    answer = await desk.ask("desk", "Refund, please.", conversation_id="c")
    assert (answer.speaker, answer.text, answer.raw) == ("clerk", "I will ask.", "")


@pytest.mark.parametrize("variables", [None, {"mood": "cross"}])
async def test_asking_while_another_seat_is_awaited_takes_no_turn(desk, variables):
    await desk.ask("desk", "Refund, please.", conversation_id="c")
    with pytest.raises(RefusedError, match="waits for 'approver'") as refusal:
        await desk.ask("desk", "any news?", conversation_id="c", variables=variables)
    assert refusal.value.reason == "NO_ANSWER"
    assert ("without its variables" in str(refusal.value)) == bool(variables)
    assert (await said(desk))[-1] == ("customer", "any news?", 0)
    assert (
        await desk.ask("desk", "Fine.", conversation_id="c", speaker="Approver")
    ).text == "Paid."


@pytest.mark.parametrize("speaker", ["notes", "aprover"])
async def test_only_a_seat_can_be_spoken_through(desk, speaker):
    with pytest.raises(InvalidInputError, match="choose from: customer, approver"):
        await desk.ask("desk", "Hi", speaker=speaker)
    assert await desk.list_conversations() == []


async def test_another_graphs_name_is_refused_and_nothing_is_stored(desk):
    await desk.put_graph(yaml_of(SPEAKERS, **KEYS | {"name": "other"}))
    await desk.create("desk", conversation_id="c")
    with pytest.raises(InvalidInputError, match="is on graph 'desk', not 'other'"):
        await desk.ask("other", "Hi", conversation_id="c")
    assert await said(desk) == []


@pytest.mark.parametrize("paused", [False, True])
async def test_a_clients_pause_stays_and_the_text_is_kept(desk, paused):
    await desk.create("desk", conversation_id="c", paused=paused)
    await desk.pause("c")
    with pytest.raises(RefusedError, match="paused"):
        await desk.ask("desk", "Hi", conversation_id="c")
    assert ((await desk.get("c")).status, await said(desk)) == ("paused", [("customer", "Hi", 1)])


async def test_a_pause_that_was_planned_is_lifted(desk):
    await desk.create("desk", conversation_id="c", paused=True)
    await desk.fork("c", 2, fork_id="fork")
    for name in ("c", "fork"):
        assert (await desk.ask("desk", "Hi", conversation_id=name)).text == "I will ask."


@pytest.mark.parametrize("is_held", [False, True])
async def test_a_pause_for_a_failure_is_lifted_unless_a_client_has_paused_since(
    engine, model, is_held
):
    graph = graph_of({"me": human(), "bot": {}})
    model.will(Refusal(400, "No."), "One.", "Two.")
    with pytest.raises(RefusedError, match="No"):
        await engine.ask(graph, "Hi", conversation_id="c")
    if not is_held:
        assert (await engine.ask(graph, "Hello?", conversation_id="c")).text == "Two."
        return
    assert (await engine.pause("c")).paused.detail.endswith("No.")
    with pytest.raises(RefusedError, match="paused"):
        await engine.ask(graph, "Hello?", conversation_id="c")
    assert len(model.requests) == 1


async def test_the_seat_that_starts_comes_before_the_rosters_first(engine):
    graph = graph_of({"approver": human(), **SPEAKERS}, **KEYS, start="customer")
    assert (await engine.ask(graph, "Hi", conversation_id="c")).text == "I will ask."


async def test_where_no_seat_starts_it_is_the_rosters_first(engine):
    graph = graph_of(SPEAKERS, **KEYS, start="clerk")
    assert (await engine.ask(graph, "Refund.", conversation_id="c")).text == "I will ask."
    with pytest.raises(RefusedError, match="post by 'customer'"):
        await engine.ask(graph, "any news?", conversation_id="c")


async def test_a_childs_question_is_an_answer_and_its_other_seats_are_not_spoken_for(engine):
    speakers = {"ask": ["Order number?"], "customer": human(), "more": ["Why?"], "boss": human()}
    edges = {"ask": "customer", "customer": "more", "more": "boss"}
    child = graph_of(speakers, transitions=edges, name="child")
    graph = graph_of({"customer": human(), "team": child}, transitions={"customer": "team"})
    assert (await engine.ask(graph, "Hi", conversation_id="c")).text == "Order number?"
    assert (await engine.ask(graph, "77", conversation_id="c")).text == "Why?"
    with pytest.raises(RefusedError, match="waits for 'boss'"):
        await engine.ask(graph, "any news?", conversation_id="c")


async def test_a_childs_seat_does_not_answer_for_its_parents(engine):
    child = graph_of(
        {"customer": human(), "clerk": ["I will ask."]}, transitions={"customer": "clerk"}
    )
    speakers = {"front": child} | {name: SPEAKERS[name] for name in ("notes", "approver")}
    graph = graph_of(speakers, transitions={"front": "notes", "notes": "approver"}, name="top")
    await engine.create(graph, conversation_id="c")
    assert (await engine.ask(graph, "Hi", conversation_id="c")).text == "I will ask."
    with pytest.raises(InvalidInputError, match="unknown speaker 'customer'"):
        await engine.ask(graph, "any news?", conversation_id="c")
    assert outline(await settle(engine))[-1] == "waiting for approver (post)"
