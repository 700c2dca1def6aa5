"""A conversation and its children.

A parent waits and pauses exactly when its live child does. If the child is a member of a group,
that member does.
"""

from msgspec.structs import replace

from nextspeaker.conversation import commands, groups
from nextspeaker.conversation.child_ids import child_id
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import ChildContinued, ChildStarted, Resumed, Waiting
from nextspeaker.conversation.state import Address, State, blank_state
from nextspeaker.conversation.values import NO_USAGE, Attachment, EndReason
from nextspeaker.conversation.voices import voice_of
from nextspeaker.plan.variables import checked_values

# Every child counts its turns from 1. So that a late post cannot answer another child's question,
# the parent gives each question a number of its own, far above any real turn's.
_CHILD_QUESTIONS = 1_000_000_000
_SEEDS_APART = 1_000_003  # so that members do not make the same random choices


def start_child(decision: Decision, task: str, attachments: tuple[Attachment, ...] = ()) -> None:
    state, plan = decision.state, decision.plan.children[decision.state.speaker]
    is_member = state.speaker in decision.plan.members
    place = list(decision.plan.speakers).index(state.speaker) + 1 if is_member else 0
    address = Address(state.tenant, child_id(state.id, state.turns + 1, place))
    decision.add(ChildStarted(speaker=state.speaker, conversation_id=address.id))
    bindings = state.bindings and state.bindings.of_child(state.speaker)
    child = Decision(plan, blank_state(address, decision.now, bindings), decision.now)
    decision.link_child(child)
    shared = {name: value for name, value in state.variables.items() if name in plan.variables}
    variables = checked_values(plan.variables, shared)
    commands.start(
        child,
        task=task,
        opening="",
        variables=variables,
        seed=(state.seed + state.turns + 1 + place * _SEEDS_APART) % 2**31,
        attachments=attachments,
        taken_over_by=state.taken_over.get(state.speaker, ""),
    )


def reconcile(decision: Decision) -> list[Decision]:
    """Pass changes upward. Gives every decision in the family, each after its own children."""
    family = list(decision.with_ancestors[-1].with_descendants())
    for level in family:
        if not level.events:
            continue
        groups.settle(level)
        if (parent := level.parent) and (speaker := parent.state.live_children.get(level.state.id)):
            _mirror_child(parent, speaker, level)
    return family


def _mirror_child(parent: Decision, speaker: str, below: Decision) -> None:
    child, voice = below.state, voice_of(parent, speaker)
    if child.end_reason:
        parent.note_ending_of(below)
        if child.end_reason is EndReason.CANCELLED:
            parent.cancel()
        return
    waiting = _stopped_for(child)
    if waiting and waiting != (earlier := _stopped_for(below.before)):
        turn = waiting.turn and _CHILD_QUESTIONS + parent.state.last_seq + 1
        if waiting.speakers and earlier and earlier.turn == waiting.turn and voice.state.waiting:
            turn = voice.state.waiting.turn  # a group asks its remaining seats the same question
        voice.add(replace(waiting, child_id=waiting.child_id or child.id, turn=turn))
    elif voice.state.waiting and not waiting:
        voice.add(ChildContinued(speaker=speaker, conversation_id=child.id))
    paused = child.paused and replace(child.paused, usage=NO_USAGE)  # counted when the child ends
    if paused != voice.state.paused:
        voice.add(paused or Resumed(turns=parent.state.turns_before_pause))


def _stopped_for(child: State) -> Waiting | None:
    """A child whose group waits for some members is still running while the others work."""
    return None if child.is_busy else child.waiting
