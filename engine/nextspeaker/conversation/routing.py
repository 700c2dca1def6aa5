"""Who speaks next, or why nobody does."""

from nextspeaker.conversation import repair
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    NO_USAGE,
    DecidedBy,
    EndReason,
    Handoff,
    HandoffRejected,
    Message,
    Paused,
    PauseReason,
    RejectReason,
    SelectionFailed,
    Usage,
    Waiting,
    WaitReason,
)
from nextspeaker.conversation.hints import Hint
from nextspeaker.conversation.state import State
from nextspeaker.errors import RefusedError
from nextspeaker.graph.graph import Graph
from nextspeaker.graph.names import END
from nextspeaker.graph.spec import Fallback
from nextspeaker.text import quoted


def allowed(graph: Graph, state: State) -> tuple[str, ...]:
    """Whom the speaker on the floor may name, END included."""
    return graph.machine.open_targets(state.speaker)


def candidates(graph: Graph, state: State) -> list[str]:
    """Whom a repair step may pick."""
    return [name for name in allowed(graph, state) if name != END]


def take_turn(decision: Decision, message: Message, hint: Hint | None) -> None:
    """Record a turn and route it. It is left open only if a model or a client must choose."""
    decision.add(message)
    graph, speaker = decision.graph, message.speaker
    wanted = hint.name if hint and hint.known and graph.machine.allows(speaker, hint.name) else None
    if hint and not wanted:
        decision.add(_rejection(decision, hint))

    if wanted == END:
        hand_off(decision, END, DecidedBy.HINT)
    elif not wanted and allowed(graph, decision.state) == (END,):
        decision.end(EndReason.COMPLETED)
    elif limit := _limit_reached(graph, decision.state):
        decision.end(limit)
    elif wanted:
        hand_off(decision, wanted, DecidedBy.HINT)
    elif not hint and len(only := candidates(graph, decision.state)) == 1:
        hand_off(decision, only[0], DecidedBy.ONLY)
    else:
        _try_steps(decision)


def take_selection(decision: Decision, choice: str | None, usage: Usage, detail: str) -> None:
    """Close an open turn with what the `select` step's model chose, if it chose."""
    if choice is not None:
        hand_off(decision, choice, DecidedBy.SELECT, usage)
    else:
        decision.add(SelectionFailed(speaker=decision.state.speaker, detail=detail, usage=usage))
        _try_steps(decision)


def hand_off(
    decision: Decision, target: str, decided_by: DecidedBy, usage: Usage = NO_USAGE
) -> None:
    """The only way the floor moves, whoever proposed it."""
    graph, state = decision.graph, decision.state
    if not graph.machine.allows(state.speaker, target):
        raise illegal_next(graph, state, target)
    if target == END:
        decision.end(EndReason.TERMINATED)
        return
    decision.add(Handoff(speaker=state.speaker, next=target, decided_by=decided_by, usage=usage))
    if state.pause_after_turn and state.turns >= state.pause_after_turn:
        decision.add(Paused(reason=PauseReason.REQUESTED))


def illegal_next(graph: Graph, state: State, wanted: str) -> RefusedError:
    legal = ", ".join(allowed(graph, state))
    return RefusedError(
        f"{quoted(state.speaker)} cannot hand off to {quoted(wanted)}; choose from: {legal}",
        "ILLEGAL_HANDOFF",
        speaker=state.speaker,
        allowed=legal,
    )


def _rejection(decision: Decision, hint: Hint) -> HandoffRejected:
    return HandoffRejected(
        speaker=decision.state.speaker,
        wanted=hint.name,
        reason=RejectReason.NO_EDGE if hint.known else RejectReason.UNKNOWN_SPEAKER,
        allowed=allowed(decision.graph, decision.state),
    )


def _limit_reached(graph: Graph, state: State) -> EndReason | None:
    limits = (
        (EndReason.MAX_TURNS, graph.spec.limits.max_turns, state.turns),
        (EndReason.MAX_UNATTENDED_TURNS, graph.max_unattended_turns, state.unattended_turns),
    )
    return next((reason for reason, most, used in limits if most and used >= most), None)


def _try_steps(decision: Decision) -> None:
    """Steps are deterministic, so after a failed selection they are simply tried again."""
    graph, state = decision.graph, decision.state
    assert state.open_turn is not None
    routing, names = graph.routing[state.speaker], candidates(graph, state)
    steps = routing.on_illegal if state.open_turn.rejection else routing.on_missing
    for step in (steps or ()) if names else ():
        choice: str | None
        if step == "stop":
            break
        if step == "manual":
            legal = allowed(graph, state)
            decision.add(Waiting(speaker=state.speaker, reason=WaitReason.HANDOFF, allowed=legal))
            return
        if isinstance(step, Fallback):
            choice, decided_by = graph.roster.find(step.fallback), DecidedBy.FALLBACK
        elif step == "select":
            if graph.selection_model is None or state.open_turn.selection_failed:
                continue
            if len(names) > 1:
                return  # the runtime sees the open turn, and asks the model
            choice, decided_by = names[0], DecidedBy.SELECT
        else:
            choice, decided_by = repair.PICKERS[step](graph, state, names), DecidedBy(step)
        if choice in names:
            hand_off(decision, choice, decided_by)
            return
    decision.end(EndReason.NO_HANDOFF)
