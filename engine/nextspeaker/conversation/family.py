"""A conversation and its children. A parent waits and pauses exactly when its live child does."""

from msgspec.structs import replace

from nextspeaker.conversation import commands
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    NO_USAGE,
    Attachment,
    ChildContinued,
    ChildEnded,
    ChildStarted,
    EndReason,
    Resumed,
)
from nextspeaker.conversation.state import Address, blank_state
from nextspeaker.plan.variables import checked_values

# A child's id is PARENT/TURN. Clients cannot put a slash in an id.
SEPARATOR = "/"
# Every child counts its turns from 1. So that a late post cannot answer another child's question,
# the parent gives each question a number of its own, far above any real turn's.
_CHILD_QUESTIONS = 1_000_000_000


def root_id(conversation_id: str) -> str:
    """The id of the outermost conversation that this one is part of."""
    return conversation_id.partition(SEPARATOR)[0]


def start_child(decision: Decision, task: str, attachments: tuple[Attachment, ...] = ()) -> None:
    state, plan = decision.state, decision.plan.children[decision.state.speaker]
    address = Address(state.tenant, f"{state.id}{SEPARATOR}{state.turns + 1}")
    decision.add(ChildStarted(speaker=state.speaker, conversation_id=address.id))
    bindings = state.bindings and state.bindings.of_child(state.speaker)
    child = Decision(plan, blank_state(address, decision.now, bindings), decision.now)
    decision.link_child(child)
    shared = {name: value for name, value in state.variables.items() if name in plan.variables}
    variables = checked_values(plan.variables, shared)
    seed = (state.seed + state.turns + 1) % 2**31
    commands.start(
        child, task=task, opening="", variables=variables, seed=seed, attachments=attachments
    )


def reconcile(decision: Decision) -> list[Decision]:
    """Pass changes upward. Gives every decision in the family, innermost first."""
    family = decision.innermost.with_ancestors
    for level in family:
        if level.parent and level.events:
            _mirror_child(level.parent, level)
    return family


def _mirror_child(parent: Decision, below: Decision) -> None:
    speaker, child = parent.state.speaker, below.state
    if child.end_reason:
        parent.add(
            ChildEnded(
                speaker=speaker,
                conversation_id=child.id,
                reason=child.end_reason,
                attended=child.unattended_turns < child.turns,
                usage=child.usage,
            )
        )
        if child.end_reason is EndReason.CANCELLED:
            parent.end(EndReason.CANCELLED)
        return
    if child.waiting and child.waiting != below.before.waiting:
        turn = child.waiting.turn and _CHILD_QUESTIONS + parent.state.last_seq + 1
        parent.add(replace(child.waiting, child_id=child.waiting.child_id or child.id, turn=turn))
    elif parent.state.waiting and not child.waiting:
        parent.add(ChildContinued(speaker=speaker, conversation_id=child.id))
    paused = child.paused and replace(child.paused, usage=NO_USAGE)  # counted when the child ends
    if paused != parent.state.paused:
        parent.add(paused or Resumed(turns=parent.state.turns_before_pause))
