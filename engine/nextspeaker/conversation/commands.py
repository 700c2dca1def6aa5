"""What a client may ask of a conversation. Each adds events, adds none, or refuses.

While a child has the floor, a command acts on the innermost one, and `family` passes that up.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.text import quoted
from nextspeaker.conversation import routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    MembersAsked,
    Message,
    Paused,
    Resumed,
    Started,
    TakenOver,
)
from nextspeaker.conversation.moves import can_happen
from nextspeaker.conversation.phases import AwaitingHandoff
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import (
    NO_USAGE,
    Attachment,
    DecidedBy,
    EndReason,
    PauseReason,
    Role,
)
from nextspeaker.conversation.voices import all_voices, voices
from nextspeaker.errors import InvalidInputError, RefusedError
from nextspeaker.plan.variables import fill
from nextspeaker.replies.reader import reader_for


def start(
    decision: Decision,
    *,
    task: str,
    opening: str,
    variables: Mapping[str, Any],
    seed: int,
    paused: bool = False,
    attachments: tuple[Attachment, ...] = (),
    labels: Mapping[str, str] | None = None,
    taken_over_by: str = "",
) -> None:
    """A caller's `task` is their own text, so only the graph's has its placeholders filled."""
    plan = decision.plan
    values = {**plan.variables, **variables}
    with_opening = bool(opening)  # the caller's own, which the files then belong to
    if opening and plan.speakers[plan.start].members:
        message = f"the group {quoted(plan.start)} starts, and has no words of its own; give a task"
        raise InvalidInputError(message, "BAD_OPENING")
    opening = opening or plan.opening
    decision.add(
        Started(
            graph=plan.name,
            graph_version=plan.version,
            speaker=plan.start,
            task=task or fill(plan.task, values),
            variables=values,
            has_opening=bool(opening),
            seed=seed,
            parent_id=decision.parent.state.id if decision.parent else "",
            expire_time=expire_time(decision),
            attachments=() if with_opening else attachments,
            labels=dict(decision.parent.state.labels if decision.parent else labels or {}),
        )
    )
    if taken_over_by:
        decision.add(TakenOver(author=taken_over_by, speakers=plan.model_speakers))
    if opening:
        _open_with(decision, opening, attachments if with_opening else ())
    else:
        routing.open_floor(decision)
    if paused and not decision.state.end_reason:
        decision.add(Paused(reason=PauseReason.REQUESTED, planned=True))


def expire_time(decision: Decision) -> datetime | None:
    seconds = decision.plan.limits.max_duration
    own = decision.now + timedelta(seconds=seconds) if seconds else None
    inherited = decision.parent.state.expire_time if decision.parent else None
    return min(filter(None, (own, inherited)), default=None)


def _open_with(decision: Decision, opening: str, attachments: tuple[Attachment, ...]) -> None:
    plan, speaker = decision.plan, decision.plan.start
    said = Message(speaker=speaker, raw=opening, turn=1, attachments=attachments)
    if speaker in plan.seats:  # a person's text never routes
        routing.take_turn(decision, replace(said, role=Role.HUMAN, text=opening.strip()), None)
        return
    reader = reader_for(plan, speaker)
    reader.feed(opening, last=True)
    routing.take_turn(decision, replace(said, text=reader.text), reader.hint)


def choose_next(decision: Decision, wanted: str) -> None:
    choosers = (it for it in all_voices(decision) if isinstance(it.state.phase, AwaitingHandoff))
    decision = next(choosers, decision.innermost)
    state = require_not_ended(decision)
    if state.paused or not isinstance(state.phase, AwaitingHandoff):
        message = f"conversation {quoted(state.id)} is {state.status}, and needs no handoff"
        raise RefusedError(message, "NOT_WAITING_FOR_HANDOFF", status=state.status)
    routing.move_floor(decision, routing.as_hint(decision.plan, wanted).name, DecidedBy.CLIENT)


def pause(decision: Decision) -> None:
    decision = decision.innermost
    state = require_not_ended(decision)
    # Any other pause may be lifted by a timer or by `ask`, so a client's pause must replace it.
    if not is_held(state.paused):
        detail = state.paused.detail if state.paused else ""
        dropped = sum(map(decision.under_way.suspend, state.voices), NO_USAGE)
        decision.add(Paused(reason=PauseReason.REQUESTED, detail=detail, usage=dropped))
    for child in decision.children.values():
        pause(child)


def is_held(paused: Paused | None) -> bool:
    """Whether a client paused it, so that only a client's `resume` may lift the pause."""
    return bool(paused and paused.reason is PauseReason.REQUESTED and not paused.planned)


def resume(decision: Decision, turns: int = 0) -> None:
    """`turns` counts this conversation's turns. A child's whole run is one of them."""
    state = require_not_ended(decision)
    for child in decision.children.values():
        resume(child)
    if state.paused or turns:
        decision.add(Resumed(turns=turns))
    if state.gathering and (failed := tuple(state.gathering.failures)):
        decision.add(MembersAsked(speaker=state.speaker, turn=state.turns + 1, members=failed))


def cancel(decision: Decision) -> None:
    """The part of a reply that watchers have already seen is kept."""
    if decision.state.end_reason is EndReason.CANCELLED:
        return
    require_not_ended(decision)
    for level in decision.with_ancestors[-1].with_descendants():
        for voice in voices(level):
            state = voice.state
            if can_happen(Message, state.phase) and (words := voice.cut_off()):
                voice.add(replace(words, usage=voice.under_way.forfeit(state)))
    decision.cancel()


def require_not_ended(decision: Decision) -> State:
    state = decision.state
    if state.end_reason:
        message = f"conversation {quoted(state.id)} has ended ({state.end_reason})"
        raise RefusedError(message, "CONVERSATION_ENDED", end_reason=state.end_reason)
    return state
