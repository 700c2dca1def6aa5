"""A new conversation that starts with another's past."""

from collections.abc import Sequence
from itertools import accumulate, islice

from msgspec.structs import replace

from nextspeaker.conversation import approvals, commands, remote_tasks, routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Event, GraphChanged, Paused, Retrieved, Started
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.phases import Answered, AwaitingApproval, AwaitingPost, Speaking
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import PauseReason
from nextspeaker.conversation.voices import voices
from nextspeaker.errors import OutOfRangeError, RefusedError


def fork(
    decision: Decision, log: Sequence[Event], after_seq: int, changes: Sequence[GraphChange] = ()
) -> None:
    """The decision's plan is the source's at that point, and `changes` are the source's."""
    _check_point(decision.state, log, after_seq)
    started = log[0].body
    assert isinstance(started, Started)
    origin = {"forked_from": log[0].conversation_id, "forked_after_seq": after_seq}
    expire_time = commands.expire_time(decision)
    decision.add(replace(started, parent_id="", expire_time=expire_time, **origin))
    for event in log[1:after_seq]:
        body = _recalling_copies(event, decision.state.id) or event.body
        if isinstance(body, GraphChanged):
            body = replace(body, expire_time=expire_time)
        elif event.remote_task_changed:
            body = remote_tasks.for_fork(event.remote_task_changed)
        decision.add_verbatim(event.time, body)
    if copied := tuple(it for it in changes if it.seq <= after_seq):
        decision.state = replace(decision.state, graph_changes=copied)  # with their bindings
    if isinstance(decision.state.phase, Speaking):
        routing.open_floor(decision)
    else:
        for voice in voices(decision):
            _ask_again(voice)
    if not decision.state.end_reason:  # a queued post may have been the last turn
        decision.add(Paused(reason=PauseReason.REQUESTED, planned=True))


def _ask_again(voice: Decision) -> None:
    waiting = voice.state.waiting
    if waiting and (held := waiting.approval):  # under a new id, so no old answer counts
        approvals.ask(voice, waiting.speaker, held.tool, held.call_id, held.arguments)
    elif isinstance(voice.state.phase, Speaking) or (waiting and waiting.deadline):
        routing.wait_if_human(voice)  # a person gets the whole timeout again
    elif waiting and any(it.turn > voice.state.turns for it in voice.state.graph_changes):
        routing.wait_if_human(voice)  # the question that was copied may be the old version's


def _recalling_copies(event: Event, fork_id: str) -> Retrieved | None:
    """A fork outlives its source, so what was recalled from the source is recalled from itself."""
    if (retrieved := event.retrieved) is None:
        return None
    recalled = (
        replace(it, conversation_id=fork_id) if it.conversation_id == event.conversation_id else it
        for it in retrieved.recalled
    )
    return replace(retrieved, recalled=tuple(recalled))


def _check_point(blank: State, log: Sequence[Event], after_seq: int) -> None:
    states = islice(accumulate(log, apply, initial=blank), 1, None)
    points = [state.last_seq for state in states if _is_between_turns(state)]
    if after_seq in points:
        return
    nearest = min(points, key=lambda seq: abs(seq - after_seq), default=0)
    advice = f"the nearest point between turns is {nearest}" if nearest else "it has no such point"
    if after_seq > len(log):
        message = f"after_seq is {after_seq}, but the last event is {len(log)}; {advice}"
        raise OutOfRangeError(message, "CURSOR_PAST_HEAD", nearest=str(nearest))
    message = f"after_seq {after_seq} is not between turns; {advice}"
    raise RefusedError(message, "INSIDE_TURN", nearest=str(nearest))


def _is_between_turns(state: State) -> bool:
    opening_is_due = bool(state.opener) and not state.turns
    return not opening_is_due and all(
        it.phase == Speaking() or isinstance(it.phase, AwaitingPost | AwaitingApproval | Answered)
        for it in state.voices
    )
