"""What a state holds for later, put into the names of its graph's new version.

This is part of the fold. `migration` has already refused whatever could not be carried over.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from nextspeaker.conversation.events import GraphChanged, Message
from nextspeaker.conversation.phases import (
    Answered,
    AwaitingApproval,
    AwaitingHandoff,
    Gathering,
    Member,
)
from nextspeaker.plan.variables import checked_values, same_type


def message(held: Message, changed: GraphChanged) -> Message:
    """A queued post, or a member's reply. It never gets a listener that it did not have."""
    speaker = _name(held.speaker, changed)
    audience = tuple(_name(it, changed) for it in held.audience if it not in changed.removed)
    return replace(
        held,
        speaker=speaker,
        group=_name(held.group, changed),
        audience=held.audience and (audience or (speaker,)),
        variables=variables(held.variables, changed),
    )


def variables(values: Mapping[str, Any], changed: GraphChanged) -> dict[str, Any]:
    """Those that the new version still has, as it spells them."""
    now = {name.casefold(): value for name, value in changed.variables.items()}
    kept = {name: it for name, it in values.items() if same_type(it, now.get(name.casefold()))}
    return checked_values(changed.variables, kept)


def approval(phase: AwaitingApproval, changed: GraphChanged) -> AwaitingApproval:
    seat = _name(phase.waiting.speaker, changed)
    return replace(phase, waiting=replace(phase.waiting, speaker=seat))


def handoff(phase: AwaitingHandoff, changed: GraphChanged) -> AwaitingHandoff:
    """Guards read a group's replies by their speakers' names."""
    replies = (
        it | {"speaker": _name(it["speaker"], changed)}
        for it in phase.choosing.replies
        if it["speaker"] not in changed.removed
    )
    return replace(phase, choosing=replace(phase.choosing, replies=tuple(replies)))


def gathering(phase: Gathering, changed: GraphChanged) -> Gathering:
    members = {_name(name, changed): _member(it, changed) for name, it in phase.members.items()}
    return replace(phase, members=members)


def _member(member: Member, changed: GraphChanged) -> Member:
    """It counts as a move, so that work which began on the old version is dropped."""
    phase = member.phase
    if isinstance(phase, AwaitingApproval):
        phase = approval(phase, changed)
    elif member.reply:
        phase = Answered(message(member.reply, changed))
    own = variables(member.variables, changed)
    return replace(member, phase=phase, moves=member.moves + 1, variables=own)


def _name(name: str, changed: GraphChanged) -> str:
    return changed.renames.get(name, name)
