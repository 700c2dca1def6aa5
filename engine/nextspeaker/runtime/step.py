"""One piece of one speaker's work, from its start until its result is stored."""

import asyncio
import traceback
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from nextspeaker.base.log import logger
from nextspeaker.conversation.events import EndReason, Paused, PauseReason
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.state import State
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
        self._running: tuple[TurnContext, asyncio.Timeout] | None = None

    async def work(self, context: TurnContext) -> StepResult | None:
        """The slow part. None if it was dropped."""
        state = self.basis
        about = {"gen_ai.agent.name": state.speaker, "gen_ai.conversation.id": state.id}
        with context.services.tracing.span("invoke_agent", state.speaker, about):
            return await self._until_dropped_or_expired(context)

    async def _until_dropped_or_expired(self, context: TurnContext) -> StepResult | None:
        expires = self.basis.expire_time
        limit = asyncio.timeout((expires - now()).total_seconds() if expires else None)
        try:
            async with limit:
                self._running = context, limit
                return await take_step(context)
        except TimeoutError:
            if not limit.expired():
                raise
        finally:
            self._running, self.is_finished = None, True
        if self.is_dropped:
            return None
        dropped = self.meter.usage
        return StepResult(lambda decision: decision.end(EndReason.MAX_DURATION, dropped))

    def drop_if_pointless(self, state: State) -> None:
        if self._running is None or self.is_dropped:
            return
        context, limit = self._running
        if not state.still_needs(self.basis) or (state.paused and not context.running_code):
            self.is_dropped = True
            context.draft.close()
            if not limit.expired():
                limit.reschedule(0)

    def failed(self, error: Exception) -> StepResult:
        paused = replace(_pause_for(error), usage=self.meter.usage)
        return StepResult(partial(record_within_turn, bodies=[paused]))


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
