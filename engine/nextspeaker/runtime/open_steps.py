"""The steps that this process is taking, for decisions that stop them."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.under_way import UnderWay
from nextspeaker.conversation.values import NO_USAGE, Usage
from nextspeaker.runtime.step import Step
from nextspeaker.runtime.watch_hub import WatchHub

_Answer = TypeVar("_Answer")

_LOOP_SECONDS = 30  # after which a thread takes the loop to have stopped


class OpenSteps:
    def __init__(self, hub: WatchHub) -> None:
        self.hub = hub
        self._steps: dict[tuple[Address, str], Step] = {}

    def add(self, step: Step) -> None:
        self._steps[step.basis.address, step.basis.speaker] = step

    def remove(self, step: Step) -> None:
        key = step.basis.address, step.basis.speaker
        if self._steps.get(key) is step:  # a deleted conversation's id may be in use again
            del self._steps[key]

    def of(self, voice: State) -> Step | None:
        step = self._steps.get((voice.address, voice.speaker))
        return step if step and step.basis.step_id == voice.step_id else None


class Claims(UnderWay):
    """Answers one decision. The usage that it takes is its own only once it has been stored."""

    def __init__(self, steps: OpenSteps) -> None:
        self._steps = steps
        self._claimed: list[Step] = []
        self._loop = asyncio.get_running_loop()

    @property
    def takes_usage(self) -> bool:
        return bool(self._claimed)

    def confirm(self) -> None:
        for step in self._claimed:
            step.is_counted = True

    def cut_off(self, voice: State) -> Message | None:
        return self._on_loop(self._cut_off, voice)

    def suspend(self, voice: State) -> Usage:
        return self._on_loop(self._suspend, voice)

    def forfeit(self, voice: State) -> Usage:
        return self._on_loop(self._forfeit, voice)

    def _on_loop(self, ask: Callable[[State], _Answer], voice: State) -> _Answer:
        """A slow decision is made in a thread, but steps and their drafts belong to the loop."""
        if asyncio._get_running_loop() is self._loop:
            return ask(voice)

        async def answer() -> _Answer:
            return ask(voice)

        return asyncio.run_coroutine_threadsafe(answer(), self._loop).result(_LOOP_SECONDS)

    def _cut_off(self, voice: State) -> Message | None:
        broadcast = self._steps.hub.broadcasts.get(voice.address)
        stage = broadcast and broadcast.stages.get(voice.speaker)
        return stage.cut_off(voice) if stage else None

    def _suspend(self, voice: State) -> Usage:
        step = self._steps.of(voice)
        return NO_USAGE if step and step.is_finished else self._forfeit(voice)

    def _forfeit(self, voice: State) -> Usage:
        step = self._steps.of(voice)
        if step is None or step.is_counted or step.is_dropped or step in self._claimed:
            return NO_USAGE
        if (usage := step.meter.usage).model_calls:
            self._claimed.append(step)
        return usage
