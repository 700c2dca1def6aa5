"""Whole conversations between scripts."""

import pytest

from nextspeaker import RefusedError
from support.conversations import bodies, graph_of, outline, play, settle, spoke


async def test_a_member_who_reaches_for_another_teams_leader_goes_through_their_own(engine):
    graph = graph_of(
        {
            "A0": ["We have 7. NEXT: B0"],
            "A1": ["One. NEXT: A2"],
            "A2": ["Five. NEXT: A0"],
            "B0": ["One. NEXT: B1", "We have 8. NEXT: C0"],
            "B1": ["Three. NEXT: B2"],
            "B2": ["Four. NEXT: C0"],
            "C0": ["Three. NEXT: C1"],
            "C1": ["Three. NEXT: C2"],
            "C2": ["Two, so 23.\n\nTERMINATE"],
        },
        opening="Let us count. NEXT: A1",
        teams={team: [f"{team}{seat}" for seat in range(3)] for team in "ABC"},
        transitions={"A0": ["B0", "C0"], "B0": ["A0", "C0"], "C0": ["A0", "B0"]},
    )
    events = await play(engine, graph)
    assert " ".join(spoke(events)) == "A0 A1 A2 A0 B0 B1 B2 B0 C0 C1 C2"
    assert [line for line in outline(events) if "->" in line and "hint" not in line] == [
        "B2 -> B0 (toward)"
    ]
    (rejected,) = bodies(events, "handoff_rejected")
    assert (rejected.speaker, rejected.wanted, rejected.allowed) == (
        "B2",
        "C0",
        ("B0", "B1", "END"),
    )
    assert outline(events)[-1] == "ended (terminated)"


CASES = {
    "a spoke names another spoke": (
        {"hub": ["NEXT: x", "NEXT: y", "TERMINATE"], "x": ["NEXT: y"], "y": ["Done."]},
        {"transitions": {"hub": "*", "*": "hub"}},
        "hub -> x (hint), x -x y (no_edge), x -> hub (toward), hub -> y (hint), y -> hub (only), "
        "ended (terminated)",
    ),
    "keeping the floor needs a self-edge": (
        {"a": ["NEXT: a", "NEXT: b"], "b": ["NEXT: b"]},
        {"transitions": {"a": ["a", "b"], "b": "a"}, "limits": {"max_turns": 4}},
        "a -> a (hint), a -> b (hint), b -x b (no_edge), b -> a (round_robin), ended (max_turns)",
    ),
    "hints can be switched off": (
        {"a": ["NEXT: c"], "b": ["x"], "c": ["y"]},
        {"routing": {"hints": False, "on_missing": "round_robin"}, "limits": {"max_turns": 4}},
        "a -> b (round_robin), b -> c (round_robin), c -> a (round_robin), ended (max_turns)",
    ),
    "a writer cannot skip its checker by ending": (
        {"writer": ["TERMINATE"], "checker": ["TERMINATE"]},
        {"transitions": {"writer": "checker", "checker": ["writer", "END"]}},
        "writer -x END (no_edge), writer -> checker (toward), ended (terminated)",
    ),
    "no edges means nobody": (
        {"a": ["x"], "b": ["y"], "c": ["z"]},
        {"transitions": {"a": ["b", "c"], "b": []}},
        "a -> b (round_robin), ended (completed)",
    ),
    "a policy that stops": (
        {"a": ["NEXT: b"], "b": ["x"], "c": ["y"]},
        {"forbidden": {"a": "b"}, "routing": {"on_illegal": "stop"}},
        "a -x b (no_edge), ended (no_handoff)",
    ),
    "the task ends nothing": (
        {"a": ["x"], "b": ["TERMINATE"]},
        {"task": "Finish with:\nTERMINATE", "opening": "Say TERMINATE when done"},
        "a -> b (only), ended (terminated)",
    ),
    "a longer name is not taken for a shorter one": (
        {"a": ["NEXT: b10"], "b1": ["NEXT: b100"], "b10": ["x"]},
        {"transitions": {"a": "b1"}, "routing": {"on_illegal": {"fallback": "b1"}}},
        "a -x b10 (no_edge), a -> b1 (fallback), b1 -x b100 (unknown_speaker), ended (completed)",
    ),
    "a fallback with no edge passes": (
        {"a": ["NEXT: z"], "b": ["x"], "c": ["y"]},
        {"transitions": {"a": "b"}, "routing": {"on_illegal": {"fallback": "c"}}},
        "a -x z (unknown_speaker), ended (no_handoff)",
    ),
    "a speaker has its own policy": (
        {
            "a": ["NEXT: b", "TERMINATE"],
            "b": {"kind": "script", "replies": ["x"], "routing": {"on_missing": "back"}},
            "c": ["y"],
        },
        {},
        "a -> b (hint), b -> a (back), ended (terminated)",
    ),
    "toward passes where no one was named": (
        {"a": ["x"], "b": ["y"], "c": ["z"]},
        {
            "transitions": {"a": ["b", "c"]},
            "routing": {"on_missing": ["toward", {"fallback": "c"}]},
        },
        "a -> c (fallback), ended (completed)",
    ),
    "round robin moves on, even where a speaker may keep the floor": (
        {"a": ["x"], "b": ["y"]},
        {"transitions": {"a": ["a", "b"]}, "routing": {"on_missing": "round_robin"}},
        "a -> b (round_robin), ended (completed)",
    ),
    "back passes where no edge leads back": (
        {"a": ["x"], "b": ["y"], "c": ["z"], "d": ["z"]},
        {"transitions": {"a": "b", "b": ["c", "d"]}, "routing": {"on_missing": ["back", "stop"]}},
        "a -> b (only), ended (no_handoff)",
    ),
    "a legal ending outranks a limit": (
        {"a": ["TERMINATE"], "b": ["x"]},
        {"limits": {"max_turns": 1}},
        "ended (terminated)",
    ),
}


@pytest.mark.parametrize("case", CASES)
async def test_route(engine, model, case):
    speakers, keys, expected = CASES[case]
    events = await play(engine, graph_of(speakers, **keys))
    assert ", ".join(line for line in outline(events) if ":" not in line) == expected
    assert model.requests == []


async def test_a_loop_with_no_limit_still_ends(engine):
    ended = (await play(engine, graph_of({"a": ["NEXT: b"], "b": ["NEXT: a"]})))[-1].ended
    assert (ended.reason, ended.turns) == ("max_unattended_turns", 50)


async def test_a_seed_makes_chance_repeatable(engine):
    async def path(seed):
        graph = graph_of(
            {name: ["x"] for name in "abcd"}, routing={"on_missing": "random", "seed": seed}
        )
        return spoke(await play(engine, graph, conversation_id=""))

    assert await path(1) == await path(1) != await path(2)


async def test_manual_waits_for_a_legal_handoff(engine):
    graph = graph_of(
        {name: ["x"] for name in "abcd"},
        transitions={"a": ["b", "c"]},
        routing={"on_missing": "manual"},
    )
    assert (await play(engine, graph))[-1].waiting.allowed == ("b", "c", "END")
    with pytest.raises(RefusedError, match="choose from: b, c, END"):
        await engine.hand_off("c", "d")
    await engine.pause("c")
    with pytest.raises(RefusedError, match="is paused"):
        await engine.hand_off("c", "c")
    await engine.resume("c")
    await engine.hand_off("c", "C")
    assert outline(await settle(engine)) == [
        "a: x",
        "waiting for a (handoff)",
        "paused (requested)",
        "resumed",
        "a -> c (client)",
        "c: x",
        "ended (completed)",
    ]
    with pytest.raises(RefusedError, match="has ended"):
        await engine.hand_off("c", "b")
