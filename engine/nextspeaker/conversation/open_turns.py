"""Whether a turn that has begun can be finished on another version of its graph.

A wait for an approval, a group or a child may last for days, so such a turn can be moved. But what
has been done in it must mean on the new version what it meant on the old.
"""

from typing import NamedTuple

from nextspeaker.base.text import quoted
from nextspeaker.conversation.events import Waiting
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.phases import (
    Answered,
    AwaitingApproval,
    AwaitingHandoff,
    AwaitingPost,
    ChildOver,
    Choosing,
    RunningTools,
    Speaking,
)
from nextspeaker.conversation.state import State
from nextspeaker.conversation.succession import speaks_alike
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Plan, Speaker

_LATER = "; try again when that turn is over"


class Versions(NamedTuple):
    old: Plan
    new: Plan
    change: GraphChange

    def keys_of(self, name: str) -> tuple[Speaker, Speaker]:
        """Of a speaker who is in both, by its old name."""
        return self.old.speakers[name], self.new.speakers[self.change.renames.get(name, name)]


def has_begun(voice: State) -> bool:
    """Whether the speaker has done part of a turn that it has not finished."""
    if isinstance(phase := voice.phase, Speaking):
        return bool(phase.tool_calls)
    return not isinstance(phase, AwaitingPost | AwaitingHandoff)


def check_at_rest(state: State) -> None:
    if state.is_busy and not state.paused:
        cause = "is speaking; pause the conversation, or try again when it waits"
        raise _inside_turn(state, cause)
    for voice in state.voices:
        if isinstance(voice.phase, RunningTools | Choosing):
            raise _inside_turn(voice, "is in the middle of its turn; try again when that is over")


def check_can_finish(state: State, versions: Versions) -> None:
    """The floor's speaker is known to be in the new version."""
    old, new, change = versions
    if has_begun(state) and not speaks_alike(old, state.speaker, new, [change]):
        what = "its members or `join` have" if state.gathering else "its kind or its graph has"
        raise _inside_turn(state, f"has begun its turn, and {what} changed{_LATER}")
    for voice in state.voices:
        if obstacle := _obstacle(voice, versions):
            raise _inside_turn(voice, obstacle + _LATER)


def _obstacle(voice: State, versions: Versions) -> str:
    phase, (was, now) = voice.phase, versions.keys_of(voice.speaker)
    is_member = voice.speaker in versions.old.members
    has_replied = (isinstance(phase, Answered) and phase.reply) or (
        isinstance(phase, Speaking) and phase.rejected
    )
    if is_member and has_replied and was.output != now.output:
        return "has replied to its group, and its `output` has changed"
    if is_member and was.kind == "graph" and isinstance(phase, Speaking):
        return "has yet to start its graph"  # whose id a fellow's child may have on the new version
    if isinstance(phase, Answered) or not has_begun(voice):
        return ""
    # What it has written so far becomes part of its message.
    listeners = set(map(versions.change.name_after, (voice.speaker, *was.audience)))
    if was.audience and not (now.audience and listeners.issuperset(now.audience)):
        return "has begun its turn in private, and more would now hear it"
    if isinstance(phase, AwaitingApproval):
        return _obstacle_to_approval(voice.speaker, phase.waiting, versions)
    # A child finishes on the version, and by the deadline, that it started with.
    if was.child_version != now.child_version:
        return "is running its graph, which has been edited"
    has_same_deadline = versions.old.limits.max_duration == versions.new.limits.max_duration
    if was.kind == "graph" and not (has_same_deadline or isinstance(phase, ChildOver)):
        return "is running its graph, and `max_duration` has changed"
    return ""


def _obstacle_to_approval(speaker: str, waiting: Waiting, versions: Versions) -> str:
    """A yes must run the code that was asked about, and be the word of the seat that is due."""
    assert waiting.approval is not None
    (old, new, change), tool = versions, waiting.approval.tool
    was, now = (
        # An MCP server's tools are not in the plan, so any of those may be the one.
        [it for it in keys.tools if it == tool or tool not in keys.tools or plan.tools[it].mcp]
        for plan, keys in zip((old, new), versions.keys_of(speaker), strict=True)
    )
    if [_code_of(old, it) for it in was] != [_code_of(new, it) for it in now]:
        return f"awaits approval to call {quoted(tool)}, which is gone or leads to other code"
    is_same_seat = change.name_after(waiting.speaker) in new.seats and all(
        change.name_after(_approver(old, it) or waiting.speaker) == seat
        for it in now
        if (seat := _approver(new, it))
    )
    return "" if is_same_seat else f"awaits approval by {quoted(waiting.speaker)}, who is replaced"


def _code_of(plan: Plan, entry: str) -> tuple[object, ...]:
    source = plan.tools[entry]
    return entry, source.call, source.mcp, source.http and (source.http.method, source.http.url)


def _approver(plan: Plan, entry: str) -> str | None:
    approve = plan.tools[entry].approve
    return plan.roster.find(approve.by) if approve else None


def _inside_turn(voice: State, cause: str) -> RefusedError:
    return RefusedError(f"{quoted(voice.speaker)} {cause}", "INSIDE_TURN", speaker=voice.speaker)
