"""Stopping a model in the middle of its turn."""

from msgspec.structs import replace

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Interrupted, Message
from nextspeaker.conversation.moves import can_happen
from nextspeaker.conversation.phases import RunningTools, Speaking
from nextspeaker.conversation.values import NO_USAGE


def can_interrupt(voice: Decision) -> bool:
    state = voice.state
    return voice.plan.speakers[state.speaker].kind == "llm" and can_happen(Interrupted, state.phase)


def interrupt(voice: Decision) -> None:
    """Keep its words so far, and start its turn again. A tool that is running finishes first."""
    state, phase, turn = voice.state, voice.state.phase, voice.state.turns + 1
    if isinstance(phase, RunningTools) and phase.interrupted:
        return
    words, usage = voice.cut_off(), voice.under_way.forfeit(state)
    if not words and not (isinstance(phase, Speaking) and phase.tool_calls == 0):
        # It has called tools, and is reminded of them through the message that they led to.
        words = Message(speaker=state.speaker, turn=turn)
    if words is None or state.speaker in voice.plan.members:  # of whom only replies are kept
        voice.add(Interrupted(speaker=state.speaker, turn=turn, usage=usage))
    else:
        voice.add(Interrupted(speaker=state.speaker, turn=turn, usage=NO_USAGE))
        voice.add(replace(words, interrupted=True, truncated=True, usage=usage))
