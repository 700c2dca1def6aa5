import asyncio
from functools import reduce
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from nextspeaker.conversation.fold import apply
from nextspeaker.stores import codec
from nextspeaker.stores.snapshots import encode_snapshot, restore
from support.conversations import graph_of, human, models
from support.random_play import BLANK, NAMES, edge_lists, edges_of, play_randomly, steps


@given(edge_lists, steps, steps, st.data())
def test_every_handoff_is_an_edge(written, on_illegal, on_missing, data):
    graph = graph_of(
        {**models(*NAMES), "e": human(timeout=60)},
        transitions=written,
        routing={"on_illegal": on_illegal, "on_missing": on_missing},
        limits={"max_turns": 12},
    )
    decision, _ = play_randomly(graph, data)

    path = [event.body.speaker for event in decision.events if event.message or event.passed]
    handoffs = [(e.handoff.speaker, e.handoff.next) for e in decision.events if e.handoff]
    assert handoffs == list(pairwise(path))
    if decision.state.end_reason in ("terminated", "completed"):
        handoffs.append((path[-1], "END"))
    assert set(handoffs) <= edges_of(written)
    assert len(path) <= 12

    for event in decision.events:
        assert codec.decode_body(codec.encode_body(event.body)) == event.body
    stored = asyncio.run(restore(None, encode_snapshot(decision.state)))
    assert reduce(apply, decision.events, BLANK) == stored
