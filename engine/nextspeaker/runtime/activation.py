"""Driving one conversation until it waits, pauses or ends."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable

import structlog

from nextspeaker.conversation import routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Paused, PauseReason
from nextspeaker.conversation.state import State, Status
from nextspeaker.errors import NextspeakerError, NotFoundError, UnavailableError
from nextspeaker.graph.spec import Kind
from nextspeaker.log import logger
from nextspeaker.runtime.history import History
from nextspeaker.runtime.hub import Channel
from nextspeaker.runtime.journal import Decide
from nextspeaker.runtime.parts import Parts
from nextspeaker.speakers import code, function, llm, script, selector
from nextspeaker.speakers.floor import CannotSpeakError, Floor, Said

_SPEAKERS: dict[Kind, Callable[[Floor], Awaitable[Said]]] = {
    "llm": llm.speak,
    "script": script.speak,
    "function": function.speak,
}
_STORE_RETRY_SECONDS = 1


class Activation:
    def __init__(self, parts: Parts, state: State) -> None:
        self._parts = parts
        self.state = state
        self.history = History(parts.store, state.address)
        self.stopping = False  # finish this turn, and start no other
        self._floor: Floor | None = None
        self._changed = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def notice(self, state: State) -> None:
        """Take in a commit, ours or another's, and drop work that it has made pointless."""
        if state.last_seq <= self.state.last_seq:
            return
        self.state = state
        self._changed.set()
        floor = self._floor
        if floor and (state.end_reason or (state.paused and not floor.running_code)):
            self._floor = None
            self.task.cancel()

    def abandon(self) -> None:
        self.stopping = True
        self.task.cancel()

    async def _run(self) -> None:
        structlog.contextvars.clear_contextvars()
        with self._parts.hub.channel(self.state.address) as channel:
            while self.state.status is Status.RUNNING and not self.stopping:
                structlog.contextvars.bind_contextvars(
                    conversation=self.state.id, speaker=self.state.speaker
                )
                try:
                    await self._step(channel)
                except NotFoundError:
                    self.stopping = True  # deleted
                except UnavailableError as error:
                    await _wait_for_store(error)

    async def _step(self, channel: Channel) -> None:
        state = self.state
        try:
            if decide := await self._work(state, channel):
                await self._commit(state, decide)
        except (NotFoundError, UnavailableError):
            raise
        except Exception as error:
            paused = _pause_for(error)
            await self._commit(state, lambda decision: decision.add(paused))
        finally:
            if channel.draft:
                channel.draft.close()

    async def _work(self, state: State, channel: Channel) -> Decide | None:
        """The slow part of a step. What it returns can be applied again if a race is lost."""
        graph = await self._parts.catalog.of(state)
        await self.history.catch_up(state.last_seq)
        if self.state.status is not Status.RUNNING:
            return None
        floor = self._floor = Floor(
            self._parts.resources,
            graph,
            state,
            self.history.task,
            self.history.messages,
            channel.new_draft(graph, state),
        )
        try:
            if state.open_turn:
                selection = await selector.select(floor)
                return lambda decision: routing.take_selection(decision, *selection)
            message, hint = await _SPEAKERS[floor.spec.kind](floor)
            return lambda decision: routing.take_turn(decision, message, hint)
        finally:
            self._floor = None

    async def _commit(self, basis: State, decide: Decide) -> None:
        """Store finished work, however long a pause or the store makes it wait."""
        held = False

        def decide_if_current(decision: Decision) -> None:
            nonlocal held
            current = _same_step(basis, decision.state)
            held = current and decision.state.paused is not None
            if current and not held:
                decide(decision)

        while True:
            try:
                receipt = await self._parts.journal.commit(self.state, decide_if_current)
            except UnavailableError as error:
                await _wait_for_store(error)
                continue
            self.notice(receipt.state)
            if not held or self.stopping:
                return
            while self.state.paused:
                self._changed.clear()
                await self._changed.wait()


def _same_step(before: State, after: State) -> bool:
    """False once another worker has taken this step, or the conversation has ended."""

    def step(state: State) -> tuple[object, ...]:
        return state.turns, state.speaker, state.open_turn, state.waiting, state.end_reason

    return step(before) == step(after)


def _pause_for(error: Exception) -> Paused:
    if isinstance(error, CannotSpeakError):
        return Paused(reason=error.reason, detail=str(error), usage=error.usage)
    if isinstance(error, NextspeakerError):
        return Paused(reason=PauseReason.SPEAKER_FAILED, detail=str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger().error("turn failed", error=type(error).__name__, traceback=frames)
    return Paused(reason=PauseReason.SPEAKER_FAILED, detail=code.describe(error))


async def _wait_for_store(error: UnavailableError) -> None:
    logger().error("store unavailable", cause=str(error))
    await asyncio.sleep(_STORE_RETRY_SECONDS)
