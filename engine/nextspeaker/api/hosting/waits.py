"""Each thing that a conversation waits for. `Conversation.waiting` has only the first in full."""

from dataclasses import dataclass, replace

from msgspec import structs

from nextspeaker.api.engine import Engine
from nextspeaker.conversation.events import Waiting
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import WaitReason
from nextspeaker.plan.output import Output


@dataclass(frozen=True, slots=True, kw_only=True)
class Wait:
    waiting: Waiting  # of one seat, with the `turn` that the outermost conversation expects
    form: Output | None = None  # that the post must fill in
    is_in_group: bool = False
    is_for_model: bool = False  # which a person has taken over
    signed_by: frozenset[str] = frozenset()  # the authors who have replied to its group


async def waits_of(engine: Engine, conversation_id: str) -> list[Wait]:
    return await waits_in(engine, await engine._load(conversation_id))


async def waits_in(engine: Engine, state: State) -> list[Wait]:
    """In the members' listed order, and with a child's own in the place of the child."""
    plan, waits = await engine._runtime.catalog.plan_of(state), list[Wait]()
    group = state.gathering
    for voice in state.voices:
        if (waiting := voice.waiting) is None:
            continue
        if child_id := voice.live_child_id:
            for it in await waits_of(engine, child_id):
                innermost = it.waiting.child_id or child_id
                lifted = structs.replace(it.waiting, child_id=innermost, turn=waiting.turn)
                waits.append(replace(it, waiting=lifted, is_in_group=it.is_in_group or bool(group)))
            continue
        is_turn = waiting.reason is WaitReason.POST and not waiting.approval
        waits.append(
            Wait(
                waiting=waiting,
                form=plan.speakers[waiting.speaker].output if is_turn else None,
                is_in_group=bool(group),
                is_for_model=is_turn and waiting.speaker in state.taken_over,
                signed_by=frozenset(it.author for it in group.replies) if group else frozenset(),
            )
        )
    return waits


async def has_queued(engine: Engine, conversation_id: str, seat: str) -> bool:
    return any(it.speaker == seat for it in (await engine._load(conversation_id)).queued)
