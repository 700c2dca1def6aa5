"""Random graphs, replies and policies, played through the pure core."""

import itertools
from datetime import UTC, datetime
from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from nextspeaker import Message, RefusedError, Status, Usage
from nextspeaker.conversation import commands, openness, routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.reply import reader_for
from nextspeaker.conversation.state import Address, apply, blank_state
from nextspeaker.stores import codec
from support.conversations import graph_of, models

NAMES = ["a", "b", "c", "d", "e"]
NOW = datetime(2030, 1, 1, tzinfo=UTC)
BLANK = blank_state(Address("tenant", "c"), NOW)

speakers = st.sampled_from(NAMES)
targets = st.sampled_from([*NAMES, "END"])
steps = st.lists(
    st.sampled_from(["toward", "select", "back", "round_robin", "random", "manual", "stop"])
    | st.builds(dict, fallback=speakers),
    max_size=3,
)
edge_lists = st.fixed_dictionaries({name: st.lists(targets, unique=True) for name in NAMES})
replies = targets.map("So. NEXT: {}".format) | st.sampled_from(["So.", "TERMINATE", "NEXT: z"])


def edges_of(written):
    """The rules on END, worked out apart from the code under test."""
    edges = {(source, target) for source in written for target in written[source]}
    anyone_may_end = all(target != "END" for _, target in edges)
    return edges | {(name, "END") for name in NAMES if anyone_may_end or not written[name]}


def step(decision, data):
    graph, state = decision.graph, decision.state
    if state.waiting:
        try:
            commands.hand_off(decision, data.draw(targets))
        except RefusedError:
            commands.hand_off(decision, state.waiting.allowed[0])
    elif state.open_turn:
        choice = data.draw(st.sampled_from([None, *openness.candidates(graph, state)]))
        routing.take_selection(decision, choice, Usage(), "")
    else:
        reader = reader_for(graph, state.speaker)
        text = reader.feed(data.draw(replies), last=True)
        message = Message(speaker=state.speaker, text=text, turn=state.turns + 1)
        routing.take_turn(decision, message, reader.hint)


@given(edge_lists, steps, steps, st.data())
def test_every_handoff_is_an_edge(written, on_illegal, on_missing, data):
    policy = {"on_illegal": on_illegal, "on_missing": on_missing}
    graph = graph_of(models(*NAMES), transitions=written, routing=policy, limits={"max_turns": 12})
    decision = Decision(graph, BLANK, NOW)
    commands.start(decision, task="", opening="", variables={}, seed=data.draw(st.integers(0, 99)))
    while decision.state.status is not Status.ENDED:
        step(decision, data)

    path = [event.message.speaker for event in decision.events if event.message]
    handoffs = [(e.handoff.speaker, e.handoff.next) for e in decision.events if e.handoff]
    assert handoffs == list(itertools.pairwise(path))
    if decision.state.end_reason in ("terminated", "completed"):
        handoffs.append((path[-1], "END"))
    assert set(handoffs) <= edges_of(written)
    assert len(path) <= 12

    for event in decision.events:
        assert codec.decode_body(codec.encode(event.body)) == event.body
    stored = codec.decode_state(codec.encode(decision.state))
    assert reduce(apply, decision.events, BLANK) == stored
