"""Driving one conversation until it waits, pauses or ends."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

import structlog

from nextspeaker.authoring.spec import Kind
from nextspeaker.base.background import wait_for_store
from nextspeaker.base.log import logger
from nextspeaker.conversation import midturn
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import EndReason, Paused, PauseReason
from nextspeaker.conversation.state import State
from nextspeaker.errors import NextspeakerError, NotFoundError, UnavailableError
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.runtime.broadcast import Broadcast
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.journal import NO_ROOM
from nextspeaker.runtime.parts import Parts
from nextspeaker.speakers import child, function, llm, script, selector
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext
from nextspeaker.speakers.history import History
from nextspeaker.tools import functions
from nextspeaker.tools.tool import ToolsUnavailableError

_SPEAKERS: dict[Kind, Callable[[TurnContext], Awaitable[StepResult]]] = {
    "llm": llm.speak,
    "script": script.speak,
    "function": function.speak,
    "graph": child.speak,
}


class Activation:
    def __init__(self, parts: Parts, state: State) -> None:
        self._parts = parts
        self.state = state
        self.history = History(parts.store, state.address)
        self.stopping = False  # finish this turn, and start no other
        self._context: TurnContext | None = None
        self._changed = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def notice(self, state: State) -> None:
        """Take in a commit, ours or another's, and drop work that it has made pointless."""
        if state.last_seq <= self.state.last_seq:
            return
        self.state = state
        self._changed.set()
        context = self._context
        if context and (state.end_reason or (state.paused and not context.running_code)):
            self._context = None
            self.task.cancel()

    def abandon(self) -> None:
        self.stopping = True
        self.task.cancel()

    async def _run(self) -> None:
        structlog.contextvars.clear_contextvars()
        NO_ROOM.set(None)
        caller = self._parts.services.tracing.within(self.state.traceparent)
        with caller, self._parts.hub.broadcast(self.state.address) as broadcast:
            try:
                while self.state.runnable and not self.stopping:
                    structlog.contextvars.bind_contextvars(
                        conversation=self.state.id, speaker=self.state.speaker
                    )
                    try:
                        await self._step(broadcast)
                    except NotFoundError:
                        self.stopping = True  # deleted
                    except UnavailableError as error:
                        await wait_for_store(error)
            finally:
                broadcast.close_draft()

    async def _step(self, broadcast: Broadcast) -> None:
        state = self.state
        try:
            if step := await self._work(state, broadcast):
                await self._commit(state, step)
        except (NotFoundError, UnavailableError):
            raise
        except Exception as error:
            broadcast.close_draft()
            await self._commit(
                state, StepResult(partial(midturn.record, bodies=[_pause_for(error)]))
            )

    async def _work(self, state: State, broadcast: Broadcast) -> StepResult | None:
        """The slow part of a step."""
        graph = await self._parts.catalog.of(state)
        await self.history.catch_up(state.last_seq)
        if not self.state.runnable:
            return None
        draft = broadcast.draft_for(graph, state)
        context = self._context = TurnContext(
            self._parts.services, graph, state, self.history, draft
        )
        take_step = selector.select if state.open_turn else _SPEAKERS[context.spec.kind]
        about = {"gen_ai.agent.name": state.speaker, "gen_ai.conversation.id": state.id}
        try:
            with self._parts.services.tracing.span("invoke_agent", state.speaker, about):
                return await _before(state.expire_time, take_step(context))
        finally:
            self._context = None

    async def _commit(self, basis: State, step: StepResult) -> None:
        """Store finished work, however long a pause or the store makes it wait."""
        held = False

        def decide_if_current(decision: Decision) -> None:
            nonlocal held
            current = _same_step(basis, decision.state)
            held = current and decision.state.paused is not None and not step.during_pause
            if current and not held:
                step.decide(decision)

        while True:
            try:
                receipt = await self._parts.journal.commit(self.state, decide_if_current)
            except UnavailableError as error:
                await wait_for_store(error)
                continue
            self.notice(receipt.state)
            if not held or self.stopping:
                return
            while self.state.paused:
                self._changed.clear()
                await self._changed.wait()


async def _before(expire_time: datetime | None, work: Awaitable[StepResult]) -> StepResult:
    if expire_time is None:
        return await work
    try:
        async with asyncio.timeout((expire_time - now()).total_seconds()) as limit:
            return await work
    except TimeoutError:
        if not limit.expired():
            raise
    return StepResult(lambda decision: decision.end(EndReason.MAX_DURATION))


def _same_step(before: State, after: State) -> bool:
    """False once another worker has taken this step, or the conversation has ended."""

    def step(state: State) -> tuple[object, ...]:
        within_turn = state.tool_calls, state.tool_results, state.child_id, state.summaries
        return (
            state.turns,
            state.speaker,
            within_turn,
            state.open_turn,
            state.waiting,
            state.end_reason,
        )

    return step(before) == step(after)


def _pause_for(error: Exception) -> Paused:
    if isinstance(error, ModelCallError):
        reason = PauseReason.PROVIDER_UNAVAILABLE if error.outage else PauseReason.SPEAKER_FAILED
        retry_time = now() + timedelta(seconds=error.retry_after) if error.retry_after else None
        return Paused(reason=reason, detail=str(error), retry_time=retry_time, usage=error.usage)
    if isinstance(error, ToolsUnavailableError):
        error = CannotSpeakError(str(error), outage=error.outage)
    if isinstance(error, CannotSpeakError):
        return Paused(reason=error.reason, detail=str(error), usage=error.usage)
    if isinstance(error, NextspeakerError):
        return Paused(reason=PauseReason.SPEAKER_FAILED, detail=str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger().error("turn failed", error=type(error).__name__, traceback=frames)
    return Paused(reason=PauseReason.SPEAKER_FAILED, detail=functions.describe(error))
