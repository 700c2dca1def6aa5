"""Each thing that a conversation waits for. `Conversation.waiting` has only the first in full."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from msgspec import structs

from nextspeaker.api.engine import Engine
from nextspeaker.conversation.events import Waiting
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import WaitReason
from nextspeaker.conversation.views import Conversation
from nextspeaker.plan.output import Output
from nextspeaker.plan.plan import Plan


@dataclass(frozen=True, slots=True, kw_only=True)
class Wait:
    waiting: Waiting  # of one seat, with the `turn` that the outermost conversation expects
    form: Output | None = None  # that the post must fill in
    sets: dict[str, Any] = field(default_factory=dict)  # the variables it may set, with defaults
    is_in_group: bool = False
    is_for_model: bool = False  # which a person has taken over
    signed_by: frozenset[str] = frozenset()  # the authors who have replied to its group


class Situation(NamedTuple):
    """All of it is as of one event."""

    conversation: Conversation
    waits: list[Wait]
    unanswered: tuple[str, ...]  # the members of the group that has the floor, if one has


async def situation_of(engine: Engine, conversation_id: str) -> Situation:
    state = await engine._load(conversation_id)
    unanswered = state.gathering.unanswered if state.gathering else ()
    return Situation(await engine._view(state), await waits_in(engine, state), unanswered)


async def plan_running(engine: Engine, conversation_id: str) -> Plan:
    return await engine._runtime.catalog.plan_of(await engine._load(conversation_id))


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
        speaker = plan.speakers[waiting.speaker]
        sets = speaker.sets if is_turn and speaker.kind == "human" else ()
        waits.append(
            Wait(
                waiting=waiting,
                form=speaker.output if is_turn else None,
                sets={name: plan.variables[name] for name in sets},
                is_in_group=bool(group),
                is_for_model=is_turn and waiting.speaker in state.taken_over,
                signed_by=frozenset(it.author for it in group.replies) if group else frozenset(),
            )
        )
    return waits


async def has_queued(engine: Engine, conversation_id: str, seat: str) -> bool:
    return any(it.speaker == seat for it in (await engine._load(conversation_id)).queued)
