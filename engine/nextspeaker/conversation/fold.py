"""The one function that changes a state: what each event does to it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from nextspeaker.conversation import carrying
from nextspeaker.conversation.child_ids import is_within_group
from nextspeaker.conversation.events import (
    ApprovalDecided,
    ChildEnded,
    ChildStarted,
    Delta,
    Ended,
    Event,
    GraphChanged,
    HandedBack,
    Handoff,
    Interrupted,
    Joined,
    MembersAsked,
    Message,
    Passed,
    Paused,
    PostQueued,
    RemoteTaskChanged,
    Resumed,
    Started,
    Stored,
    Summarized,
    TakenOver,
)
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.moves import next_phase
from nextspeaker.conversation.phases import (
    Joining,
)
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import NO_USAGE, PauseReason, Role, Usage

_Value = TypeVar("_Value")


def apply(state: State, event: Event) -> State:
    if isinstance(body := event.body, Delta):
        raise TypeError("a delta is not part of the log")
    change = _CHANGES.get(type(body))
    changes: dict[str, Any] = change(state, body) if change else {}
    if (phase := next_phase(state.phase, body)) is not None:
        changes["phase"], changes["step_id"] = phase, event.seq
    # Any event may spend tokens or set variables. An ending's usage is the total.
    if (usage := getattr(body, "usage", NO_USAGE)) != NO_USAGE:
        changes["usage"] = usage if isinstance(body, Ended) else state.usage + usage
    if variables := getattr(body, "variables", None):
        changes.setdefault("variables", state.variables | variables)
    return replace(state, last_seq=event.seq, update_time=event.time, **changes)


def usage_added(body: Stored | Delta, before: Usage) -> Usage:
    """An ending holds the total, which is more than `before` if it dropped a call."""
    if not isinstance(body, Ended):
        return getattr(body, "usage", NO_USAGE)
    if (total := body.usage).model_calls == before.model_calls:
        return NO_USAGE
    counts = ("input_tokens", "output_tokens", "cached_tokens", "model_calls", "cost")
    return replace(total, **{it: getattr(total, it) - getattr(before, it) for it in counts})


def _started(_: State, started: Started) -> dict[str, Any]:
    return {
        "graph": started.graph,
        "graph_version": started.graph_version,
        "seed": started.seed,
        "speaker": started.speaker,
        "opener": started.speaker if started.has_opening else "",
        "parent_id": started.parent_id,
        "expire_time": started.expire_time,
        "labels": started.labels,
    }


def _asked(state: State, asked: MembersAsked | ChildStarted) -> dict[str, Any]:
    if state.gathering:
        return {}  # it is within a turn that has begun
    variables = state.variables if isinstance(asked, MembersAsked) else {}
    return {"asked_at": state.last_seq + 1, "variables_when_asked": variables}


def _joined(state: State, joined: Joined) -> dict[str, Any]:
    changes = _turn_taken(state, joined.speaker, joined.turn)
    changes["variables_when_asked"] = {}
    replies = state.phase.replies if isinstance(state.phase, Joining) else ()
    return changes | _attended(any(it.role is Role.HUMAN for it in replies))


def _paused(state: State, paused: Paused) -> dict[str, Any]:
    outages = state.outages + (paused.reason is PauseReason.PROVIDER_UNAVAILABLE)
    return {"paused": paused, "outages": outages}


def _resumed(state: State, resumed: Resumed) -> dict[str, Any]:
    return {"paused": None, "pause_after_turn": resumed.turns and state.turns + resumed.turns}


def _attended(by_a_person: bool) -> dict[str, Any]:
    return {"unattended_turns": 0} if by_a_person else {}


def _spoken(state: State, message: Message) -> dict[str, Any]:
    speaker = message.speaker
    changes = _answered(state, message) if message.turn and not message.interrupted else {}
    if message.turn and message.author:
        changes |= _with_authors(state, [message.author])
    if not message.turn:
        changes["last_note"] = state.last_seq + 1
    if message.queued_posts:
        taken = [n for n, it in enumerate(state.queued) if it.speaker == speaker]
        del taken[message.queued_posts :]
        changes["queued"] = tuple(it for n, it in enumerate(state.queued) if n not in taken)
    if message.role is Role.HUMAN:
        changes["unattended_turns"] = 0
    if message.audience:
        changes["heard_private"] = state.heard_private.union(message.audience, [speaker])
    return changes


def _with_authors(state: State, authors: Sequence[str]) -> dict[str, Any]:
    if not is_within_group(state.id):
        return {}
    return {"authors": tuple(sorted({*state.authors, *authors}))}


def _answered(state: State, turn: Message | Passed) -> dict[str, Any]:
    """A member's turn is its group's, which counts it."""
    if turn.group:
        return {"visits": one_more(state.visits, turn.speaker)}
    return _turn_taken(state, turn.speaker, turn.turn)


def _turn_taken(state: State, speaker: str, turn: int) -> dict[str, Any]:
    return {
        "turns": turn,
        "unattended_turns": state.unattended_turns + 1,
        "visits": one_more(state.visits, speaker),
        "outages": 0,
        "interruptions": {},
        "asked_at": 0,
    }


def _handed_off(state: State, handoff: Handoff) -> dict[str, Any]:
    source, target = handoff.speaker, handoff.next
    return {
        "speaker": target,
        "asked_by": state.asked_by if target == source else source,
        "taken": {**state.taken, source: one_more(state.taken.get(source, {}), target)},
    }


def _graph_changed(state: State, changed: GraphChanged) -> dict[str, Any]:
    """Nothing is left under a removed speaker's name, since a new one may take it."""
    change = GraphChange.of(state.last_seq + 1, changed)

    def by_new_names(values: Mapping[str, _Value]) -> dict[str, _Value]:
        renamed = ((change.name_after(name), value) for name, value in values.items())
        return {name: value for name, value in renamed if name is not None}

    when_asked = changed.variables | carrying.variables(state.variables_when_asked, changed)
    return {
        "graph_version": changed.graph_version,
        "graph_changes": (*state.graph_changes, change),
        "variables": changed.variables,
        "variables_when_asked": when_asked if state.gathering else {},
        "expire_time": changed.expire_time,
        "speaker": changed.speaker,
        "opener": change.name_after(state.opener) or "",
        "asked_by": change.name_after(state.asked_by) or "",
        "visits": by_new_names(state.visits),
        "taken": {name: by_new_names(it) for name, it in by_new_names(state.taken).items()},
        "heard_private": frozenset(filter(None, map(change.name_after, state.heard_private))),
        "summaries": by_new_names(state.summaries),
        "remote_tasks": {
            name: replace(it, speaker=name) for name, it in by_new_names(state.remote_tasks).items()
        },
        "queued": tuple(carrying.message(it, changed) for it in state.queued),
        "interruptions": by_new_names(state.interruptions),
        "taken_over": by_new_names(state.taken_over),
    }


def one_more(counts: dict[str, int], name: str) -> dict[str, int]:
    return {**counts, name: counts.get(name, 0) + 1}


# By event: the fields that it changes, other than the phase, usage and variables.
_CHANGES: dict[type[Stored], Callable[[State, Any], dict[str, Any]]] = {
    Started: _started,
    Message: _spoken,
    Passed: _answered,
    Handoff: _handed_off,
    ApprovalDecided: lambda state, it: _attended(not it.timed_out),
    Summarized: lambda state, it: {"summaries": state.summaries | {it.viewer: state.last_seq + 1}},
    RemoteTaskChanged: lambda state, it: {"remote_tasks": state.remote_tasks | {it.speaker: it}},
    ChildStarted: _asked,
    ChildEnded: lambda state, it: _with_authors(state, it.authors) | _attended(it.attended),
    MembersAsked: _asked,
    Joined: _joined,
    PostQueued: lambda state, it: {"queued": (*state.queued, it.message)},
    Interrupted: lambda state, it: {"interruptions": one_more(state.interruptions, it.speaker)},
    TakenOver: lambda state, it: {
        "taken_over": state.taken_over | dict.fromkeys(it.speakers, it.author)
    },
    HandedBack: lambda state, it: {"taken_over": {}},
    GraphChanged: _graph_changed,
    Paused: _paused,
    Resumed: _resumed,
    Ended: lambda state, it: {"paused": None},
}
