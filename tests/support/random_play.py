"""Random graphs, replies and policies, played through the pure core."""

from contextlib import suppress
from datetime import UTC, datetime

from hypothesis import strategies as st

from nextspeaker import Message, Passed, RefusedError, Usage
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker.conversation import commands, forks, open_edges, posts, routing, timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.phases import AwaitingHandoff
from nextspeaker.conversation.state import Address, blank_state
from nextspeaker.replies.reader import reader_for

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


def edges_of(written):
    """The rules on END, worked out apart from the code under test."""
    edges = {(source, target) for source in written for target in written[source]}
    anyone_may_end = all(target != "END" for _, target in edges)
    return edges | {(name, "END") for name in NAMES if anyone_may_end or not written[name]}


def play_randomly(graph, data):
    """Gives the ended conversation, and whom the speaker of each turn really named."""
    plan = plan_of(graph)
    decision, named = Decision(plan, BLANK, NOW), {}
    opening = data.draw(st.just("") | targets.map("NEXT: {}".format))
    commands.start(
        decision, task="", opening=opening, variables={}, seed=data.draw(st.integers(0, 99))
    )
    while not decision.state.end_reason:
        attempt = Decision(plan, decision.state, NOW)
        with suppress(RefusedError):
            _act(attempt, data, named)
            decision.events += attempt.events
            decision.state = attempt.state
        if data.draw(st.integers(0, 9)) == 9:
            with suppress(RefusedError):
                fork = Decision(plan, BLANK, NOW)
                forks.fork(fork, decision.events, data.draw(st.integers(1, len(decision.events))))
                commands.resume(decision := fork)
    return decision, named


def _act(decision, data, named):
    plan, state = decision.plan, decision.state
    turn, legal = state.turns + 1, open_edges.allowed(plan, state)
    word = data.draw(st.sampled_from([*legal, *legal, *NAMES, "END", "z", None, None]))
    if isinstance(state.phase, AwaitingHandoff):
        commands.choose_next(decision, word or "z")
    elif state.choosing:
        choice = word if word in open_edges.candidates(plan, state) else None
        routing.take_selection(decision, choice, Usage(), "")
    elif word == "z" and state.waiting:
        named[turn] = None
        timers.time_out(decision)
    elif state.waiting:
        named[turn] = word
        post = posts.Post(text="So.", next=word or "")
        posts.post(decision, post, DEFAULT_LIMITS)
    elif word is None and data.draw(st.booleans()):
        named[turn] = None
        routing.take_turn(decision, Passed(speaker=state.speaker, turn=turn), None)
    else:
        named[turn], raw = word, f"So. NEXT: {word}" if word else "So."
        text = (reader := reader_for(plan, state.speaker)).feed(raw, last=True)
        routing.take_turn(
            decision, Message(speaker=state.speaker, text=text, raw=raw, turn=turn), reader.hint
        )
