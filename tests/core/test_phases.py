"""The table of moves."""

import typing
from itertools import accumulate

import pytest

from nextspeaker import (
    CallDropped,
    Ended,
    Handoff,
    Message,
    Paused,
    PostQueued,
    RemoteTaskChanged,
    Resumed,
    Started,
    TakenOver,
    ToolCalled,
    ToolReturned,
)
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.conversation import commands, moves, phases
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Stored
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.moves import IllegalMoveError
from nextspeaker.conversation.phases import Choosing, Over, RunningTools, Speaking
from nextspeaker.conversation.under_way import UnderWay
from support.conversations import graph_of, models
from support.random_play import BLANK, NOW

START = Started(graph="g", graph_version="v", speaker="a")
CALL = ToolCalled(speaker="a", call_id="1", turn=1, round=1)
RESULT = ToolReturned(speaker="a", call_id="1", turn=1)
TURN, NOTE = Message(speaker="a", text="Hi", turn=1), Message(speaker="me", text="Psst")
HANDOFF = Handoff(speaker="a", next="b", decided_by="hint")
END = Ended(reason="cancelled")


def states_after(*bodies):
    decision = Decision(plan_of(graph_of(models("a", "b"))), BLANK, NOW)
    for body in bodies:
        decision.add(body)
    return list(accumulate(decision.events, apply, initial=BLANK))[1:]


def test_a_turn_with_tools_goes_through_its_phases_and_each_move_is_a_new_step():
    states = states_after(START, CALL, CALL, RESULT, RESULT, CALL, RESULT, TURN, HANDOFF, END)
    assert [state.phase for state in states] == [
        Speaking(),
        RunningTools(1, 0),
        RunningTools(2, 0),
        RunningTools(2, 1),
        Speaking(2),
        RunningTools(3, 2),
        Speaking(3),
        Choosing("Hi"),
        Speaking(),
        Over("cancelled"),
    ]
    assert [state.step_id for state in states] == list(range(1, 11))


def test_pauses_and_posts_out_of_turn_leave_the_phase_and_the_step_alone():
    states = states_after(START, CALL, Paused(reason="requested"), NOTE, Resumed())
    assert {(state.phase, state.step_id) for state in states[1:]} == {(RunningTools(1, 0), 2)}
    assert [state.runnable for state in states] == [True, True, False, False, True]


@pytest.mark.parametrize(
    "bodies",
    [
        [TURN],
        [NOTE],
        [START, START],
        [START, HANDOFF],
        [START, RESULT],
        [START, TURN, TURN],
        [START, TURN, CALL],
        [START, END, NOTE],
        [START, END, Resumed()],
        [START, END, END],
    ],
)
def test_an_event_that_cannot_happen_now_is_refused(bodies):
    states_after(*bodies[:-1])
    with pytest.raises(IllegalMoveError):
        states_after(*bodies)


def test_the_table_has_every_phase_and_every_event():
    assert set(moves.MOVES) == set(typing.get_args(phases.Phase))
    moving = {kind for row in moves.MOVES.values() for kind in row}
    asides = {Paused, Resumed, PostQueued, CallDropped, TakenOver, RemoteTaskChanged}
    assert moving | asides == set(typing.get_args(Stored))


@pytest.mark.parametrize(("turn", "kinds"), [(1, ["ended"]), (2, ["message", "ended"])])
def test_a_cancel_keeps_only_a_preview_of_the_turn_that_is_due(turn, kinds):
    state = states_after(START, TURN, HANDOFF)[-1]

    class Writing(UnderWay):
        def cut_off(self, voice):
            return Message(speaker="a", text="So far", turn=turn)

    decision = Decision(plan_of(graph_of(models("a", "b"))), state, NOW, Writing())
    commands.cancel(decision)
    assert [event.kind for event in decision.events] == kinds
