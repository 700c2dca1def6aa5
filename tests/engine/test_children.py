"""Graphs as speakers."""

import pytest

from nextspeaker import AbortedError, Engine, Graph, GraphError, NotFoundError, RefusedError
from support.conversations import (
    bodies,
    first,
    graph_of,
    human,
    models,
    outline,
    play,
    settle,
    spoke,
    yaml_of,
)
from support.model_server import Gate, Refusal, says
from support.stores import on_both_stores

pytestmark = on_both_stores

ASKS = graph_of(
    {"ask": ["Sure?"], "boss": human(), "sum": ["Settled."]},
    transitions={"ask": "boss", "boss": "sum"},
)


def around(child, **keys):
    speakers = {"lead": ["Look into it."], "team": child, "last": ["Thanks."]}
    return graph_of(speakers, transitions={"lead": "team", "team": "last"}, **keys)


async def test_a_childs_last_words_are_a_turn_and_its_ending_is_its_own(engine):
    child = graph_of({"x": ["Looking."], "y": ["Found it.\n> NEXT: lead", "TERMINATE"]})
    events = await play(engine, around(child))
    assert outline(events)[2:] == [
        "child_started",
        "child_ended",
        "team: Looking.",
        "team -> last (only)",
        "last: Thanks.",
        "ended (completed)",
    ]
    assert {event.conversation_id for event in events} == {"c"}
    inner = await settle(engine, bodies(events, "child_started")[0].conversation_id)
    assert (inner[0].started.task, inner[0].started.parent_id) == ("Look into it.", "c")
    assert (spoke(inner), inner[-1].ended.reason) == (list("xyxy"), "terminated")


async def test_variables_go_down_by_name_and_come_up_by_sets(engine):
    child = graph_of({"me": human(sets=["n", "m"])}, variables={"n": 0, "m": 0})
    team = {"kind": "graph", "graph": child, "sets": "n"}
    await play(engine, around(team, variables={"n": 1, "m": 2}))
    assert (await engine.get("c/2")).variables == {"n": 1, "m": 2}
    await engine.post("c", "Done.", variables={"n": 10, "m": 20})
    await settle(engine)
    assert (await engine.get("c")).variables == {"n": 10, "m": 2}


@pytest.mark.parametrize("address", ["c", "c/2", "c/2/2"])
async def test_a_wait_crosses_every_boundary_and_a_restart(store, address):
    async with Engine(store) as engine:
        waiting = (await play(engine, around(around(ASKS))))[-1].waiting
        turn = (await engine.get(address)).waiting.turn
    assert (waiting.speaker, waiting.child_id) == ("boss", "c/2/2")
    async with Engine(store, recover=True) as engine:
        assert [it.id for it in await engine.list_conversations(awaiting="boss")] == ["c/2/2"]
        post = {"speaker": "boss", "expected_turn": turn, "request_id": "r"}
        seq = await engine.post(address, "Yes.", **post)
        assert (await settle(engine))[-1].ended.reason == "completed"
        assert await engine.post(address, "Yes.", **post) == seq
        assert spoke(await settle(engine, "c/2/2")) == ["ask", "boss", "sum"]


async def test_a_restart_in_mid_child_carries_on(model, store):
    model.will(says(gate := Gate()), "Found.")
    async with Engine(store) as engine:
        await engine.create(around(graph_of(models("x"))), conversation_id="c")
        await gate.reached.wait()
    async with Engine(store, recover=True) as engine:
        assert "team: Found." in outline(await settle(engine))


@pytest.mark.parametrize("address", ["c", "c/2"])
async def test_pausing_and_cancelling_reach_both(engine, model, address):
    model.will(says(one := Gate()), says(two := Gate()))
    await engine.create(around(graph_of(models("x"))), conversation_id="c")
    await one.reached.wait()
    await engine.pause(address)
    await one.abandoned.wait()
    assert [it.status for it in await engine.list_conversations()] == ["paused"] * 2
    await engine.resume(address)
    await two.reached.wait()
    await engine.cancel(address)
    await two.abandoned.wait()
    assert [it.end_reason for it in await engine.list_conversations()] == ["cancelled"] * 2


async def test_a_childs_failure_pauses_its_parent(engine, model):
    model.will(Refusal(404, "no such model"), "Found.")
    assert "no such model" in (await play(engine, around(graph_of(models("x")))))[-1].paused.detail
    await engine.resume("c")
    assert (await settle(engine))[-1].ended.usage.model_calls == 2


async def test_a_parents_budget_stops_its_child(engine, model):
    model.otherwise = lambda body: "More."
    events = await play(engine, around(graph_of(models("x", "y")), limits={"max_total_tokens": 40}))
    assert bodies(events, "child_ended")[0].reason == events[-1].ended.reason == "max_total_tokens"
    assert events[-1].ended.usage.model_calls == len(model.requests) == 3


async def test_a_parents_time_runs_out_while_its_child_waits(engine):
    await play(engine, around(ASKS, limits={"max_duration": "200ms"}))
    assert (await first(engine.watch("c", follow=True), "ended")).reason == "max_duration"


async def test_a_family_is_deleted_whole(engine):
    for name in ("c", "c-", "c0"):
        await play(engine, around(ASKS), conversation_id=name)
    with pytest.raises(RefusedError, match="is part of 'c'"):
        await engine.delete("c/2")
    await engine.delete("c")
    with pytest.raises(NotFoundError):
        await engine.get("c/2")
    assert {it.id for it in await engine.list_conversations()} == {"c-", "c-/2", "c0", "c0/2"}


def include(tmp_path, name, child):
    (tmp_path / f"{name}.yaml").write_text(
        yaml_of({"a": {"kind": "graph", "graph": f"{child}.yaml"}})
    )


async def test_a_child_is_pinned_with_its_parent(store, tmp_path):
    (tmp_path / "child.yaml").write_text(yaml_of({"x": ["Old."]}))
    include(tmp_path, "top", "child")
    async with Engine(store) as engine:
        old = await engine.create(Graph.load("top.yaml"), conversation_id="c", paused=True)
    (tmp_path / "child.yaml").write_text(yaml_of({"x": ["New."]}))
    assert Graph.load("top.yaml").version != old.graph_version
    async with Engine(store, graphs=[Graph.load("top.yaml")]) as engine:
        await engine.resume("c")
        assert "a: Old." in outline(await settle(engine))


def test_a_graph_that_includes_itself_is_refused(tmp_path):
    include(tmp_path, "one", "two")
    include(tmp_path, "two", "./one")
    with pytest.raises(GraphError, match=r"two\.yaml:1: the graph 'one\.yaml' includes itself"):
        Graph.load("one.yaml")


def test_graphs_nest_eight_deep(tmp_path):
    (tmp_path / "0.yaml").write_text(yaml_of({"x": ["x"]}))
    for depth in range(1, 10):
        include(tmp_path, depth, depth - 1)
    Graph.load("8.yaml")
    with pytest.raises(GraphError, match=r"input_limits\.child_depth \(8\)"):
        Graph.load("9.yaml")


async def test_a_late_answer_cannot_answer_the_next_childs_question(engine):
    graph = graph_of({"ask": ["Pay?"], "gate": graph_of({"boss": human()})})
    turn = (await play(engine, graph))[-1].waiting.turn
    await engine.post("c", "Yes.", expected_turn=turn)
    assert (await settle(engine))[-1].waiting.child_id == "c/4"
    with pytest.raises(AbortedError):
        await engine.post("c", "Yes from me too.", expected_turn=turn)
