"""The steps that this process is taking, for decisions that stop them."""

from collections.abc import Iterator
from contextlib import contextmanager

from nextspeaker.conversation.events import NO_USAGE, Message, Usage
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.under_way import UnderWay
from nextspeaker.runtime.step import Step
from nextspeaker.runtime.watch_hub import WatchHub


class StepsUnderWay(UnderWay):
    def __init__(self, hub: WatchHub) -> None:
        self._hub = hub
        self._steps: dict[tuple[Address, str], Step] = {}

    @contextmanager
    def holding(self, step: Step) -> Iterator[None]:
        self._steps[key := (step.basis.address, step.basis.speaker)] = step
        try:
            yield
        finally:
            if self._steps.get(key) is step:  # a deleted conversation's id may be in use again
                del self._steps[key]

    def step_of(self, voice: State) -> Step | None:
        step = self._steps.get((voice.address, voice.speaker))
        is_current = step and step.basis.step_id == voice.step_id and not step.is_dropped
        return step if is_current else None

    def cut_off(self, voice: State) -> Message | None:
        broadcast = self._hub.broadcasts.get(voice.address)
        stage = broadcast and broadcast.stages.get(voice.speaker)
        return stage.cut_off(voice) if stage else None

    def suspend(self, voice: State) -> Usage:
        step = self.step_of(voice)
        return step.meter.drop() if step and not step.is_finished else NO_USAGE

    def forfeit(self, voice: State) -> Usage:
        return step.meter.drop() if (step := self.step_of(voice)) else NO_USAGE
