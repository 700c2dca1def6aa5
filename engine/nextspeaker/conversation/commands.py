"""What a client may ask of a conversation. Each adds events, adds none, or refuses."""

from collections.abc import Mapping
from typing import Any

from nextspeaker.conversation import routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    DecidedBy,
    EndReason,
    Message,
    Paused,
    PauseReason,
    Resumed,
    Started,
    WaitReason,
)
from nextspeaker.conversation.reply import ReplyReader
from nextspeaker.conversation.state import State
from nextspeaker.errors import RefusedError
from nextspeaker.graph.graph import Graph
from nextspeaker.graph.variables import fill
from nextspeaker.text import quoted


def reader_for(graph: Graph, speaker: str) -> ReplyReader:
    model = graph.models.get(speaker)
    return ReplyReader(
        speaker,
        graph.roster if graph.routing[speaker].hints else None,
        starts_in_reasoning=bool(model and model.starts_in_reasoning),
    )


def start(
    decision: Decision, *, task: str, opening: str, variables: Mapping[str, Any], seed: int
) -> None:
    """A caller's `task` is their own text, so only the graph's has its placeholders filled."""
    graph = decision.graph
    values = {**graph.spec.variables, **variables}
    opening = opening or graph.spec.opening
    decision.add(
        Started(
            graph=graph.name,
            graph_version=graph.version,
            speaker=graph.start,
            task=task or fill(graph.spec.task, values),
            variables=values,
            has_opening=bool(opening),
            seed=seed,
        )
    )
    if opening:
        roster = graph.roster if graph.routing[graph.start].hints else None
        reader = ReplyReader(graph.start, roster)
        reader.feed(opening, last=True)
        message = Message(speaker=graph.start, text=reader.text, raw=opening, turn=1)
        routing.take_turn(decision, message, reader.hint)


def hand_off(decision: Decision, wanted: str) -> None:
    state = _unfinished(decision)
    if state.paused or not state.waiting or state.waiting.reason is not WaitReason.HANDOFF:
        message = f"conversation {quoted(state.id)} is {state.status}, not waiting for a handoff"
        raise RefusedError(message, "NOT_WAITING_FOR_HANDOFF", status=state.status)
    target = decision.graph.roster.find_target(wanted) or wanted
    routing.hand_off(decision, target, DecidedBy.CLIENT)


def pause(decision: Decision) -> None:
    paused = _unfinished(decision).paused
    # An outage ends by itself, so a request to pause must outlast it.
    if paused is None or paused.reason is PauseReason.PROVIDER_UNAVAILABLE:
        decision.add(Paused(reason=PauseReason.REQUESTED))


def resume(decision: Decision, turns: int = 0) -> None:
    if _unfinished(decision).paused or turns:
        decision.add(Resumed(turns=turns))


def cancel(decision: Decision, cut_off: Message | None = None) -> None:
    """`cut_off` is the part of a reply that watchers have already seen."""
    if decision.state.end_reason is EndReason.CANCELLED:
        return
    state = _unfinished(decision)
    if cut_off and cut_off.turn == state.turns + 1:
        decision.add(cut_off)
    decision.end(EndReason.CANCELLED)


def _unfinished(decision: Decision) -> State:
    state = decision.state
    if state.end_reason:
        message = f"conversation {quoted(state.id)} has ended ({state.end_reason})"
        raise RefusedError(message, "CONVERSATION_ENDED", end_reason=state.end_reason)
    return state
