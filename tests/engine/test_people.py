"""Human seats."""

import asyncio
from datetime import UTC, datetime

import pytest

from nextspeaker import AbortedError, Engine, InvalidInputError, RefusedError
from support.conversations import bodies, first, graph_of, human, outline, play, settle, until
from support.model_server import Gate, says
from support.stores import on_both_stores

pytestmark = on_both_stores

DESK = graph_of(
    {
        "triage": ["NEXT: billing"],
        "billing": ["Which order? NEXT: customer", "Thanks. TERMINATE"],
        "customer": human(sets="order"),
        "manager": human(require_next=True),
    },
    variables={"order": 0, "paid": False},
    transitions={"triage": "billing", "billing": "*", "customer": ["triage", "billing", "manager"]},
)


@pytest.fixture
async def desk(engine):
    await play(engine, DESK)
    return engine


async def test_an_answer_goes_back_to_whoever_asked_even_after_a_restart(store):
    async with Engine(store) as engine:
        await play(engine, DESK)
    async with Engine(store, recover=True) as engine:
        (waiting,) = await engine.list_conversations(awaiting="Customer")
        text = "NEXT: triage\nTERMINATE"
        seq = await engine.post(waiting.id, text, author="Ada", variables={"order": "77"})
        events = await settle(engine, after_seq=seq - 1)
        assert (await engine.get("c")).variables == {"order": 77, "paid": False}
        assert await engine.list_conversations(awaiting="customer") == []
    assert outline(events)[:2] == [f"customer: {text}", "customer -> billing (back)"]
    assert (events[0].message.author, events[0].message.role) == ("Ada", "human")


async def test_waiting_holds_no_task(engine):
    before = asyncio.all_tasks()
    await asyncio.gather(*(play(engine, DESK, conversation_id=f"c{n}") for n in range(20)))
    await until(lambda: asyncio.all_tasks() <= before)
    assert len(await engine.list_conversations(status="waiting")) == 20


async def test_several_authors_share_a_seat_and_asides_route_nothing(desk):
    await desk.post("c", "Wait.", author="Ada", keep_floor=True)
    await desk.post("c", "I am listening.", speaker="manager", author="Max")
    await desk.post("c", "Get me a manager.", author="Bo", next="Manager")
    said = [(it.speaker, it.author, it.turn) for it in (await desk.list_messages("c"))[2:]]
    assert said == [("customer", "Ada", 0), ("manager", "Max", 0), ("customer", "Bo", 3)]
    assert outline(await settle(desk))[-2:] == [
        "customer -> manager (client)",
        "waiting for manager (post)",
    ]


@pytest.mark.parametrize(
    ("post", "error", "words"),
    [
        (
            {"speaker": "billing"},
            RefusedError,
            "not a human seat; post as one of: customer, manager",
        ),
        ({"speaker": "ghost"}, InvalidInputError, "unknown speaker 'ghost'"),
        ({"next": "customer"}, RefusedError, "choose from: triage, billing, manager, END"),
        ({"next": "ghost"}, RefusedError, "cannot hand off to 'ghost'"),
        ({"next": "billing", "keep_floor": True}, RefusedError, "only a turn"),
        ({"next": "END", "speaker": "manager"}, RefusedError, "does not have the floor"),
        ({"variables": {"paid": True}}, RefusedError, "may not set 'paid'; it sets only order"),
        ({"variables": {"order": "soon"}}, InvalidInputError, "it is a number"),
        ({"expected_turn": 2}, AbortedError, "turn 3 is due"),
        ({"text": " "}, InvalidInputError, "no text"),
        ({"text": "x" * (2**20 + 1)}, InvalidInputError, "message_bytes"),
        ({"author": "a\nb"}, InvalidInputError, "printable"),
    ],
)
async def test_a_bad_post_is_refused_and_stores_nothing(desk, post, error, words):
    before = await desk.get("c")
    with pytest.raises(error, match=words):
        await desk.post("c", **{"text": "Hi", **post})
    assert await desk.get("c") == before


async def test_require_next_and_an_ended_conversation(desk):
    await desk.post("c", "Help", next="manager")
    with pytest.raises(RefusedError, match="must say who is next; choose from: END"):
        await desk.post("c", "Hm.")
    await desk.post("c", next="END")
    with pytest.raises(RefusedError, match=r"has ended \(terminated\)"):
        await desk.post("c", "Hello?", speaker="customer")


async def test_of_two_answers_to_one_question_only_one_counts(engine):
    await play(engine, graph_of({"approver": human()}, transitions={"approver": "approver"}))
    posts = (engine.post("c", name, expected_turn=1) for name in "xy")
    outcomes = await asyncio.gather(*posts, return_exceptions=True)
    assert sorted(type(it).__name__ for it in outcomes) == ["AbortedError", "int"]
    assert len(await engine.list_messages("c")) == 1


async def test_a_message_in_mid_reply_is_stored_once_and_seen_next(engine, model):
    model.will(says("One moment.", gate := Gate(), " NEXT: b"), "Found it.")
    graph = graph_of({"me": human(), "a": {}, "b": {}}, transitions={"me": "a", "a": "b"})
    await play(engine, graph)
    await engine.post("c", "I want a refund")
    await gate.reached.wait()
    repeats = await asyncio.gather(
        *(engine.post("c", "order 77", request_id="r") for _ in range(3))
    )
    gate.open()
    said = [(it.text, it.turn) for it in bodies(await settle(engine), "message")]
    assert said == [("I want a refund", 1), ("order 77", 0), ("One moment.", 2), ("Found it.", 3)]
    assert len(set(repeats)) == 1
    assert len(model.requests) == 2
    assert model.prompt().index("I want a refund") < model.prompt().index("order 77")


async def test_a_deadline_outlives_a_restart(store):
    graph = graph_of({"me": human(timeout="300ms", on_timeout="b"), "a": ["x"], "b": ["TERMINATE"]})
    async with Engine(store, drive=False) as engine:
        deadline = (await engine.create(graph, conversation_id="c")).waiting.deadline
    async with Engine(store, recover=True) as engine:
        events = await settle(engine, follow=True)
    assert outline(events)[1:4] == ["me passed", "me -> b (timeout)", "b: "]
    assert events[2].passed.timed_out
    assert events[2].time >= deadline


async def test_timeouts_count_as_unattended_turns(engine):
    seat = human(timeout="1ms")
    await play(engine, graph_of({"a": seat, "b": seat}, limits={"max_unattended_turns": 2}))
    ended = await first(engine.watch("c", follow=True), "ended")
    assert (ended.reason, ended.turns) == ("max_unattended_turns", 2)


async def test_a_person_keeps_a_conversation_attended(engine):
    await play(engine, graph_of({"me": human(), "bot": ["x"]}, limits={"max_unattended_turns": 2}))
    for _ in range(4):
        await engine.post("c", "More.")
        assert (await settle(engine))[-1].waiting


async def test_a_persons_opening_routes_nothing(engine):
    events = await play(engine, graph_of({"me": human(), "bot": ["x"]}), opening="TERMINATE")
    assert outline(events)[:2] == ["me: TERMINATE", "me -> bot (only)"]


@pytest.mark.parametrize("keys", [{}, {"on_timeout": "shut"}], ids=str)
async def test_nobody_chooses_for_a_seat_that_must_choose(engine, keys):
    speakers = {
        "boss": human(require_next=True, timeout="1ms", **keys),
        "pay": ["x"],
        "shut": ["x"],
    }
    await play(
        engine, graph_of(speakers, transitions={"boss": ["pay", {"to": "shut", "when": "false"}]})
    )
    assert (await first(engine.watch("c", follow=True), "ended")).reason == "no_handoff"


async def test_a_seat_with_no_open_edge_can_still_answer(engine):
    edges = {"me": {"to": "END", "when": "false"}}
    await play(engine, graph_of({"me": human(require_next=True)}, transitions=edges))
    await engine.post("c", "Hello?")
    assert (await engine.get("c")).end_reason == "no_handoff"


async def test_a_late_post_is_late_though_no_engine_kept_the_time(store):
    graph = graph_of({"me": human(timeout="1ms", on_timeout="no"), "yes": ["x"], "no": human()})
    async with Engine(store, drive=False) as engine:
        deadline = (await engine.create(graph, conversation_id="c")).waiting.deadline
        await until(lambda: datetime.now(UTC) > deadline)
        with pytest.raises(RefusedError, match="does not have the floor"):
            await engine.post("c", speaker="me", next="yes")


async def test_one_request_id_may_serve_different_methods(engine):
    await play(engine, DESK, request_id="r")
    await engine.post("c", "Hi", keep_floor=True, request_id="r")
    assert (await engine.pause("c", request_id="r")).paused
    assert (await engine.list_messages("c"))[-1].text == "Hi"
