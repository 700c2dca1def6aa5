"""Holding every step of a case's conversation until it is let go, and following its log."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.phases import Working
from nextspeaker.conversation.state import State
from nextspeaker.speakers.context import TurnContext
from nextspeaker.testing.cast import Part, Place

ROOT_ID = "test"


class Voice(NamedTuple):
    """A speaker who may speak now, at any depth."""

    part: Part
    state: State  # as it is for that speaker
    whole: State


class HeldStep(NamedTuple):
    context: TurnContext
    released: asyncio.Event


class Gates:
    def __init__(self) -> None:
        self.logs: defaultdict[str, list[Event]] = defaultdict(list)
        self._states: dict[str, State] = {}
        self._held: dict[tuple[str, str, int], HeldStep] = {}
        self._changed = asyncio.Event()

    @property
    def root(self) -> State:
        return self._states[ROOT_ID]

    def on_commit(self, decision: Decision) -> None:
        self._states[decision.state.id] = decision.state
        self.logs[decision.state.id] += decision.events
        self._changed.set()

    def voices(self, conversation_id: str = ROOT_ID, place: Place = ()) -> Iterator[Voice]:
        """In the members' listed order, and with a child's own in the place of the child."""
        whole = self._states[conversation_id]
        for state in () if whole.paused or whole.end_reason else whole.voices:
            if state.live_child_id:
                yield from self.voices(state.live_child_id, (*place, state.speaker))
            elif not state.paused:
                yield Voice(Part(place, state.speaker), state, whole)

    def part_of(self, state: State) -> Part:
        if not state.parent_id:
            return Part((), state.speaker)
        parent = self._states[state.parent_id]
        above = self.part_of(parent.voice(parent.live_children[state.id]))
        return Part((*above.place, above.name), state.speaker)

    async def hold(self, context: TurnContext) -> None:
        key, step = _key(context.state), HeldStep(context, asyncio.Event())
        self._held[key] = step
        self._changed.set()
        await step.released.wait()

    def held(self, voice: Voice) -> HeldStep | None:
        return self._held.get(_key(voice.state))

    def release(self, voice: Voice) -> None:
        self._held.pop(_key(voice.state)).released.set()

    async def until_still(self) -> None:
        """Until all work that there is to do is held."""
        while any(
            isinstance(it.state.phase, Working) and not self.held(it) for it in self.voices()
        ):
            self._changed.clear()
            await self._changed.wait()


def _key(voice: State) -> tuple[str, str, int]:
    return voice.id, voice.speaker, voice.step_id
