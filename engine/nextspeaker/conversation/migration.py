"""Moving a conversation to another version of its graph, or saying why it cannot be moved.

Whether the new version's rules hold from here is for `authoring.rules_from_here` to say, and
whether a turn that has begun can be finished, for `open_turns`.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.text import quoted
from nextspeaker.conversation import commands, open_edges, routing
from nextspeaker.conversation.bindings_record import BindingsRecord
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import GraphChanged, TakenOver, Waiting
from nextspeaker.conversation.limits import budget_spent
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.open_turns import Versions, check_at_rest, check_can_finish
from nextspeaker.conversation.phases import (
    AwaitingApproval,
    AwaitingHandoff,
    AwaitingPost,
    Speaking,
)
from nextspeaker.conversation.state import State
from nextspeaker.conversation.succession import succession
from nextspeaker.conversation.values import EndReason
from nextspeaker.conversation.voices import voices
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Plan
from nextspeaker.plan.variables import checked_values, same_type


def migrate(
    decision: Decision, plan: Plan, renames: Mapping[str, str], bindings: BindingsRecord | None
) -> None:
    """Adds no event if the conversation is on that plan already."""
    old, before = decision.plan, commands.require_not_ended(decision)
    if old.version == plan.version:
        return
    check_at_rest(before)
    speakers = succession(old, plan, renames, before.graph_changes)
    seconds = plan.limits.max_duration
    changed = GraphChanged(
        graph_version=plan.version,
        previous_version=old.version,
        speaker=speakers.renames.get(before.speaker, before.speaker),
        turn=before.turns + 1,
        variables=_carried_variables(before, plan),
        expire_time=before.create_time + timedelta(seconds=seconds) if seconds else None,
        **speakers._asdict(),
    )
    change = GraphChange.of(before.last_seq + 1, changed)
    _check_floor(before, plan, change)
    _check_people(before, plan, change)
    check_can_finish(before, versions := Versions(old, plan, change))
    decision.plan = plan
    decision.add(changed)
    changes = (*before.graph_changes, replace(change, bindings=before.bindings))
    decision.state = replace(decision.state, bindings=bindings, graph_changes=changes)
    _check_limits(decision)
    _extend_takeover(decision, old)
    _open_floor_again(decision, versions)


def _carried_variables(state: State, plan: Plan) -> dict[str, Any]:
    """Each keeps its value, even if that was the old default. A new one gets its default."""
    values = {name.casefold(): value for name, value in state.variables.items()}
    kept = {name: values[name.casefold()] for name in plan.variables if name.casefold() in values}
    for name, value in kept.items():
        if not same_type(value, plan.variables[name]):
            cause = f"variable {quoted(name)} has changed its type; give the new one another name"
            raise RefusedError(cause, "VARIABLE_CHANGED_TYPE", variable=name)
    return plan.variables | checked_values(plan.variables, kept)


def _check_floor(state: State, plan: Plan, change: GraphChange) -> None:
    name, shown = change.name_after(state.speaker), quoted(state.speaker)
    if name is None:
        cause = f"{shown} has the floor, and is not in the new version; say what it is renamed to"
        raise RefusedError(cause, "SPEAKER_GONE", speaker=state.speaker)
    if name in plan.members:
        cause = f"{shown} has the floor, and now speaks only within a group"
        raise RefusedError(cause, "SPEAKER_GONE", speaker=state.speaker)
    awaits_seat = isinstance(state.phase, AwaitingPost) and state.speaker not in state.taken_over
    if awaits_seat and name not in plan.seats:
        cause = f"a person has been asked to post as {shown}, which is no longer a human seat"
        raise RefusedError(cause, "SPEAKER_CHANGED", speaker=state.speaker)


def _check_people(state: State, plan: Plan, change: GraphChange) -> None:
    """What a person has been promised: that a queued post is delivered, and a model kept quiet."""
    for post in state.queued:
        name = change.name_after(post.speaker)
        if not (name and name in plan.seats and plan.may_queue(name)):
            cause = (
                f"{quoted(post.speaker)} has a queued post, which the new version could not take "
                "as its turn; try again when it has been delivered"
            )
            raise RefusedError(cause, "SPEAKER_CHANGED", speaker=post.speaker)
    for speaker in state.taken_over:
        if (name := change.name_after(speaker)) and name not in plan.model_speakers:
            cause = f"{quoted(speaker)} is taken over, and is no longer a model; hand it back first"
            raise RefusedError(cause, "SPEAKER_CHANGED", speaker=speaker)


def _check_limits(decision: Decision) -> None:
    most = decision.plan.limits.max_turns
    has_no_turn = most is not None and decision.state.turns >= most
    if limit := EndReason.MAX_TURNS if has_no_turn else budget_spent(decision):
        cause = f"it has already reached the new version's {limit}, so it could only end"
        raise RefusedError(cause, "LIMIT_REACHED", limit=limit)


def _extend_takeover(decision: Decision, old: Plan) -> None:
    """A person who had silenced every model does not find a new one speaking."""
    taken, state = decision.before.taken_over, decision.state
    authors = set(taken.values())
    others = tuple(it for it in decision.plan.model_speakers if it not in state.taken_over)
    if others and len(authors) == 1 and taken.keys() >= set(old.model_speakers):
        decision.add(TakenOver(author=authors.pop(), speakers=others))


def _open_floor_again(decision: Decision, versions: Versions) -> None:
    """A question that is the same is not asked twice, since webhooks pass each one on to people."""
    if isinstance(decision.state.phase, Speaking):
        routing.open_floor(decision)
        return
    for before, voice in zip(decision.before.voices, voices(decision), strict=True):
        asked = None if before.live_child_id else before.waiting
        if asked and (question := _question_now(voice, asked, versions)) != asked:
            voice.add(question)


def _question_now(decision: Decision, asked: Waiting, versions: Versions) -> Waiting:
    plan, state = decision.plan, decision.state
    if isinstance(state.phase, AwaitingHandoff):
        if not (legal := open_edges.allowed(plan, state)):
            cause = f"{quoted(state.speaker)} has spoken, and nobody could be chosen to follow it"
            raise RefusedError(cause, "SPEAKER_CHANGED", speaker=state.speaker)
        return replace(asked, speaker=state.speaker, allowed=legal)
    was, seat = versions.keys_of(asked.speaker)
    deadline = decision.now + timedelta(seconds=seat.timeout) if seat.timeout else None
    deadline = asked.deadline if seat.timeout == was.timeout else deadline
    if isinstance(state.phase, AwaitingApproval):
        return replace(state.phase.waiting, deadline=deadline)
    routing.wait_if_human(trial := Decision(plan, state, decision.now))
    if (question := trial.events[0].waiting if trial.events else None) is None:
        cause = f"{quoted(asked.speaker)} is taken over, and is now a graph; hand it back first"
        raise RefusedError(cause, "SPEAKER_CHANGED", speaker=asked.speaker)
    return replace(question, deadline=deadline)
