"""One piece of one speaker's work, from its start until its result is stored."""

import asyncio
import traceback
from datetime import timedelta
from functools import partial
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.log import logger
from nextspeaker.conversation.events import Paused
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import EndReason, PauseReason
from nextspeaker.errors import (
    EmbeddingsUnavailableError,
    NextspeakerError,
    NotFoundError,
    UnavailableError,
)
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.meter import Meter
from nextspeaker.remotes.failures import RemoteError
from nextspeaker.runtime.clock import now
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext
from nextspeaker.speakers.steps import take_step
from nextspeaker.tools import functions
from nextspeaker.tools.tool import ToolsUnavailableError


class Step:
    def __init__(self, basis: State, lost_calls: int) -> None:
        """`basis` is one of `State.voices`."""
        self.basis = basis
        self.meter = Meter(lost_calls)
        self.is_finished = False
        self.is_dropped = False
        self.is_counted = False  # another's event holds its usage, so its result is not stored
        self._running: tuple[TurnContext, asyncio.Task[Any]] | None = None

    async def work(self, context: TurnContext) -> StepResult | None:
        """The slow part. None if it was dropped."""
        state, task = self.basis, asyncio.current_task()
        assert task is not None
        about = {"gen_ai.agent.name": state.speaker, "gen_ai.conversation.id": state.id}
        self._running, result = (context, task), None
        try:
            with context.services.tracing.span("invoke_agent", state.speaker, about):
                result = await _within_deadline(context)
        except asyncio.CancelledError:
            if task.cancelling() > self.is_dropped:  # the engine is stopping as well
                raise
        finally:
            self._running, self.is_finished = None, True
            if self.is_dropped:
                task.uncancel()
        return None if self.is_dropped else result

    def drop_if_pointless(self, state: State) -> None:
        """A pause or an interruption lets code finish, but lets none start."""
        if self._running is None or self.is_dropped:
            return
        (context, task), basis = self._running, self.basis
        is_stopped = state.paused or state.voice(basis.speaker).step_id != basis.step_id
        if not state.still_needs(basis) or (is_stopped and not context.running_code):
            self.is_dropped = True
            context.draft.close()
            task.cancel()

    def failed(self, error: Exception) -> StepResult:
        paused = replace(_pause_for(error), usage=self.meter.usage)
        return StepResult(partial(record_within_turn, bodies=[paused]))


async def _within_deadline(context: TurnContext) -> StepResult:
    if (expire_time := context.state.expire_time) is None:
        return await take_step(context)
    try:
        async with asyncio.timeout((expire_time - now()).total_seconds()) as limit:
            return await take_step(context)
    except TimeoutError:
        if not limit.expired():
            raise
    dropped = context.meter.usage
    return StepResult(lambda decision: decision.end(EndReason.MAX_DURATION, dropped))


def is_about_the_store(error: Exception) -> bool:
    is_models = isinstance(error, EmbeddingsUnavailableError)
    return isinstance(error, NotFoundError | UnavailableError) and not is_models


def _pause_for(error: Exception) -> Paused:
    is_outage = isinstance(error, EmbeddingsUnavailableError) or (
        isinstance(error, ModelCallError | RemoteError | ToolsUnavailableError) and error.outage
    )
    reason = PauseReason.PROVIDER_UNAVAILABLE if is_outage else PauseReason.SPEAKER_FAILED
    if isinstance(error, ModelCallError | RemoteError):
        retry_time = now() + timedelta(seconds=error.retry_after) if error.retry_after else None
        return Paused(reason=reason, detail=str(error), retry_time=retry_time)
    if isinstance(error, CannotSpeakError | ToolsUnavailableError | NextspeakerError):
        return Paused(reason=reason, detail=str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger().error("turn failed", error=type(error).__name__, traceback=frames)
    return Paused(reason=reason, detail=functions.describe(error))
