"""Rules at run time, and forks."""

import pytest

from nextspeaker import GraphError, OutOfRangeError, RefusedError
from support.conversations import bodies, graph_of, human, outline, play, settle, spoke, yaml_of

GATED = {
    "transitions": {"gate": ["pay", "back"], "back": "gate"},
    "rules": {"to": "pay", "through": "gate"},
    "limits": {"max_turns": 2},
}


def gated(gate, **keys):
    return graph_of({"gate": gate, "pay": ["Paid."], "back": ["Again?"]}, **GATED | keys)


@pytest.mark.parametrize(
    ("gate", "next"),
    [(["NEXT: pay"], "pay"), (["Hm."], "back"), (["NEXT: payy"], "back"), (lambda _: None, "back")],
)
async def test_only_the_gates_own_word_opens_it(engine, gate, next):
    policy = dict.fromkeys(["on_illegal", "on_missing"], ({"fallback": "pay"}, "round_robin"))
    assert spoke(await play(engine, gated(gate, routing=policy)))[-1] == next


async def test_no_client_can_speak_for_a_gate(engine):
    graph = gated(["Hm."], routing={"on_illegal": "manual"})
    assert (await play(engine, graph, opening="NEXT: pay"))[-1].waiting.allowed == ("back", "END")
    with pytest.raises(RefusedError, match="choose from: back, END"):
        await engine.hand_off("c", "pay")


async def test_a_human_gate_must_choose(engine):
    await play(engine, gated(human()))
    with pytest.raises(RefusedError, match="must say who is next"):
        await engine.post("c", "Sure.")


async def test_a_silent_gate_does_not_complete_a_conversation(engine, model):
    model.will("Hm.")
    graph = graph_of({"gate": {}}, rules={"to": "END", "through": "gate"})
    assert (await play(engine, graph))[-1].ended.reason == "no_handoff"
    assert "TERMINATE" in model.prompt()


async def test_a_broken_rule_loads_nowhere(client):
    with pytest.raises(GraphError, match="a -> pay"):
        await client.put_graph(yaml_of({"a": {}, "gate": {}, "pay": {}}, rules=GATED["rules"]))


@pytest.fixture
async def original(client):
    speakers = {"a": ["One."], "me": human(timeout="1h", sets="n"), "b": ["Two."]}
    await client.put_graph(
        yaml_of(speakers, transitions={"a": "me", "me": "b"}, variables={"n": 0})
    )
    await play(client, "test")
    await client.post("c", "Left.", variables={"n": 1})
    return await settle(client)


@pytest.mark.parametrize("after_seq", [3, 4])
async def test_a_fork_goes_its_own_way(client, original, after_seq):
    fork = await client.fork("c", after_seq, fork_id="d", request_id="r")
    assert (fork.status, fork.turns, fork.variables) == ("paused", 1, {"n": 0})
    assert fork.waiting.deadline > original[3].waiting.deadline
    assert await client.fork("c", after_seq, fork_id="d", request_id="r") == fork
    await client.resume("d")
    await client.post("d", "Right.")
    events = await settle(client, "d")
    assert [it.text for it in bodies(events, "message")] == ["One.", "Right.", "Two."]
    assert (events[0].started.forked_from, events[0].started.forked_after_seq) == ("c", after_seq)
    assert outline(events[:after_seq]) == outline(original[:after_seq])
    assert await settle(client) == original


@pytest.mark.parametrize(
    ("after_seq", "error", "nearest"),
    [(0, RefusedError, 1), (5, RefusedError, 4), (8, RefusedError, 6), (99, OutOfRangeError, 6)],
)
async def test_a_bad_fork_point_names_the_nearest_good_one(
    client, original, after_seq, error, nearest
):
    with pytest.raises(error, match=f"nearest point between turns is {nearest}"):
        await client.fork("c", after_seq)
    assert len(await client.list_conversations()) == 1
