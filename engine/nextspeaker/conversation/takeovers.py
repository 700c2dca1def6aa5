"""A person who speaks in the place of models."""

from collections.abc import Sequence

from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.conversation import commands, routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import HandedBack, TakenOver
from nextspeaker.conversation.interruptions import can_interrupt, interrupt
from nextspeaker.conversation.phases import Speaking
from nextspeaker.conversation.values import PauseReason
from nextspeaker.conversation.voices import voices
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Plan


def take_over(decision: Decision, author: str, spellings: Sequence[str] = ()) -> None:
    """A graph or a group stands for all the models in it."""
    commands.require_not_ended(decision)
    _take_over(decision, author, _named(decision.plan, spellings))


def _take_over(decision: Decision, author: str, names: tuple[str, ...]) -> bool:
    """Whether it stopped a model that had the floor."""
    if any(decision.state.taken_over.get(name) != author for name in names):
        decision.add(TakenOver(author=author, speakers=names))
    has_stopped_one = False
    for voice in voices(decision):
        if voice.state.speaker not in names:
            continue
        if child := voice.children.get(voice.state.live_child_id):
            has_stopped_one |= _take_over(child, author, child.plan.model_speakers)
        elif can_interrupt(voice):
            interrupt(voice)
            has_stopped_one = True
            if isinstance(voice.state.phase, Speaking):
                routing.wait_if_human(voice)
    # The model's failure, which may be why the person came, is no reason to keep them waiting.
    state = decision.state
    if has_stopped_one and state.paused and state.paused.reason is not PauseReason.REQUESTED:
        commands.resume(decision, state.turns_before_pause)
    return has_stopped_one


def hand_back(decision: Decision) -> None:
    commands.require_not_ended(decision)
    for level in decision.with_descendants():
        if names := tuple(level.state.taken_over):
            level.add(HandedBack(speakers=names))


def _named(plan: Plan, spellings: Sequence[str]) -> tuple[str, ...]:
    models = plan.model_speakers
    if not models:
        raise RefusedError("this graph has no model to take over from", "NOT_A_MODEL")
    chosen: set[str] = set()
    for name in map(plan.roster.require, spellings):
        if not (found := set(models).intersection(plan.speakers[name].members or [name])):
            message = f"{quoted(name)} is not a model; choose from: {listed(models)}"
            raise RefusedError(message, "NOT_A_MODEL", speaker=name)
        chosen |= found
    return tuple(name for name in models if name in chosen or not spellings)
