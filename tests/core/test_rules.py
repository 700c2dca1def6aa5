"""Rules, against a brute-force search and against random conversations."""

import json
from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nextspeaker import Graph, GraphError
from nextspeaker.analysis.replay import Replay
from nextspeaker.api.hosting.graphs import plan_of
from support.conversations import graph_of, human, models
from support.random_play import NAMES, edge_lists, edges_of, play_randomly, speakers, steps, targets

rules = st.fixed_dictionaries({"to": targets, "through": speakers}, optional={"from": speakers})
sparse = st.fixed_dictionaries({name: st.lists(targets, unique=True, max_size=2) for name in NAMES})


def walks(edges, length):
    found = [[name] for name in NAMES]
    for walk in found:
        if len(walk) <= length:
            found += [[*walk, target] for source, target in edges if source == walk[-1]]
    return found


def breaks(walk, rule, timeout):
    sources = [rule["from"]] if "from" in rule else ["a", rule["to"]]
    begins_there = walk == ["a"] and "from" not in rule
    steps = [(source, target) for source, target in pairwise(walk) if source == rule["through"]]
    return (
        walk[0] in sources
        and walk[-1] == rule["to"]
        and (len(walk) > 1 or begins_there)
        and all(target == timeout for _, target in steps)
    )


def with_rule(written, rule, timeout, **keys):
    roster = models(*NAMES)
    if timeout is not None:
        roster[rule["through"]] = human(timeout=60, **({"on_timeout": timeout} if timeout else {}))
    return graph_of(roster, transitions=written, rules=[rule], **keys)


def timeouts(written, rule):
    return st.sampled_from([None, "", *written[rule["through"]]])


@given(sparse, rules, st.data())
def test_the_proof_agrees_with_trying_every_walk(written, rule, data):
    assume(rule["to"] != rule["through"])
    timeout = data.draw(timeouts(written, rule))
    broken = [walk for walk in walks(edges_of(written), 5) if breaks(walk, rule, timeout)]
    try:
        with_rule(written, rule, timeout)
    except GraphError as error:
        (problem,) = [it for it in error.problems if it.severity == "error"]
        path = problem.message.partition(": ")[2].split(" -> ")
        assert path in broken
        assert len(path) == min(map(len, broken))
    else:
        assert not broken


@given(sparse, rules, steps, steps, st.data())
def test_no_conversation_breaks_a_rule_that_was_proved(written, rule, on_illegal, on_missing, data):
    gate, goal = rule["through"], rule["to"]
    written = {**written, gate: list({*written[gate], goal})}
    written = {
        k: sorted(it for it in v if k == gate or it != goal) or [gate] for k, v in written.items()
    }
    policy = {"on_illegal": on_illegal, "on_missing": on_missing}
    try:
        timeout = data.draw(timeouts(written, rule))
        graph = with_rule(written, rule, timeout, routing=policy, limits={"max_turns": 15})
    except GraphError:
        assume(False)
    decision, named = play_randomly(graph, data)

    owed = "from" not in rule
    for event in decision.events:
        if turn := event.message or event.passed:
            if turn.speaker == goal:
                assert not owed
            owed |= turn.speaker == rule.get("from", goal)
            speaker, word = turn.speaker, named.get(turn.turn)
        ending = event.ended and event.ended.reason in ("terminated", "completed")
        if event.handoff or ending:
            target = "END" if ending else event.handoff.next
            owed &= not (speaker == gate and word == target)
            assert not (owed and target == goal)


@given(edge_lists, steps, steps, st.data())
def test_replay_finds_a_difference_exactly_where_a_taken_edge_is_removed(
    written, ill, missing, data
):
    def graph(**keys):
        roster = {**models(*NAMES), "b": human(timeout=60)}
        policy = {"on_illegal": ill, "on_missing": missing}
        return graph_of(
            roster, transitions=written, routing=policy, limits={"max_turns": 8}, **keys
        )

    def first_difference(edited):
        replay = Replay(decision.state, plan_of(graph()), plan_of(edited))
        return next(filter(None, map(replay.feed, decision.events)), None)

    decision, _ = play_randomly(graph(), data)
    assert first_difference(graph()) is None
    taken = [event for event in decision.events if event.handoff]
    if taken:
        event = data.draw(st.sampled_from(taken))
        assert (
            first_difference(graph(forbidden={event.handoff.speaker: event.handoff.next})).seq
            < event.seq
        )


def problems(**keys):
    roster = {"a": {}, "z": human(timeout=1, **keys.pop("z", {})), "y": {}}
    try:
        return graph_of(roster, **keys).warnings
    except GraphError as error:
        return error.problems


RULE = {"to": "y", "through": "z"}


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"transitions": {"a": ["z", "y"], "z": "y"}}, "broken_rule", ": a -> y"),
        ({"transitions": {"a": "z", "z": "y", "y": "y"}}, "broken_rule", ": y -> y"),
        (
            {"transitions": {"a": "z", "z": "y"}, "z": {"on_timeout": "y"}},
            "broken_rule",
            "a -> z -> y",
        ),
        ({"transitions": {"a": "z", "z": "a", "y": "z"}}, "vacuous_rule", "proves nothing"),
        ({"rules": {"to": "y", "through": "zed"}}, "unknown_speaker", "'zed'"),
        ({"rules": {"from": "END", **RULE}}, "unknown_speaker", "'END'"),
        ({"rules": {"to": "z", "through": "z"}}, "bad_rule", "the same speaker"),
    ],
)
def test_what_is_wrong_with_a_rule(keys, code, words):
    found = {problem.code: problem.message for problem in problems(**{"rules": RULE, **keys})}
    assert words in found[code]


def test_a_flood_of_warnings_hides_no_broken_rule():
    vacuous = [{"from": "y", "to": "a", "through": "z"}] * 300
    text = "\n- ".join(["rules:", *map(json.dumps, [*vacuous, RULE])])
    with pytest.raises(GraphError, match="a -> y"):
        Graph.parse("speakers: {a: , z: , y: }\ntransitions: {a: [z, y]}\n" + text)
