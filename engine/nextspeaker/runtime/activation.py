"""Driving one conversation until it waits, pauses or ends."""

import asyncio
import traceback
from contextlib import suppress
from datetime import timedelta
from functools import partial

import structlog
from msgspec.structs import replace

from nextspeaker.base.background import wait_for_store
from nextspeaker.base.log import logger
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import EndReason, Paused, PauseReason, Usage
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.state import State
from nextspeaker.errors import (
    EmbeddingsUnavailableError,
    NewerFormatError,
    NextspeakerError,
    NotFoundError,
    UnavailableError,
)
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.meter import Meter
from nextspeaker.remotes.failures import RemoteError
from nextspeaker.runtime.bindings import BindingsFinder
from nextspeaker.runtime.broadcast import Broadcast
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.journal import Journal
from nextspeaker.runtime.watch_hub import WatchHub
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext
from nextspeaker.speakers.history import History
from nextspeaker.speakers.services import SpeakerServices
from nextspeaker.speakers.steps import take_step
from nextspeaker.stores.protocol import Store
from nextspeaker.tools import functions
from nextspeaker.tools.tool import ToolsUnavailableError


class Activation:
    """The task of one conversation that can move. It takes a step, stores it, and goes round."""

    def __init__(
        self,
        state: State,
        *,
        store: Store,
        journal: Journal,
        hub: WatchHub,
        catalog: Catalog,
        bindings: BindingsFinder,
        services: SpeakerServices,
    ) -> None:
        self._journal = journal
        self._hub = hub
        self._catalog = catalog
        self._bindings = bindings
        self._services = services
        self.state = state
        self.history = History(store, state.address)
        self.stopping = False  # finish the current step, and start no other
        self.lost_calls = 0  # how often an engine has died in the step that it starts at
        self._context: TurnContext | None = None
        self._changed = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def update(self, state: State) -> None:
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
        caller = self._services.tracing.within(self.state.traceparent)
        with caller, self._hub.broadcast(self.state.address) as broadcast:
            try:
                while self.state.runnable and not self.stopping:
                    structlog.contextvars.bind_contextvars(
                        conversation=self.state.id, speaker=self.state.speaker
                    )
                    try:
                        await self._step(broadcast)
                    except (NotFoundError, NewerFormatError):
                        self.stopping = True  # it was deleted, or is a newer replica's now
                    except UnavailableError as error:
                        await wait_for_store(error)
            finally:
                broadcast.close_draft()

    async def _step(self, broadcast: Broadcast) -> None:
        state = self.state
        meter = broadcast.meter = Meter(self.lost_calls)
        self.lost_calls = 0
        try:
            if step := await self._work(state, broadcast):
                await self._commit(state, step)
        except Exception as error:
            if _is_about_the_store(error):
                raise
            broadcast.close_draft()
            paused = replace(_pause_for(error), usage=meter.usage)
            await self._commit(state, StepResult(partial(record_within_turn, bodies=[paused])))

    async def _work(self, state: State, broadcast: Broadcast) -> StepResult | None:
        """The slow part of a step."""
        plan = await self._catalog.plan_of(state)
        bindings = await self._bindings.find(state, plan)
        await self.history.catch_up(state.last_seq)
        if not self.state.runnable:
            return None
        draft = broadcast.draft_for(plan, state)
        context = self._context = TurnContext(
            self._services, plan, bindings, state, self.history, draft, broadcast.meter
        )
        about = {"gen_ai.agent.name": state.speaker, "gen_ai.conversation.id": state.id}
        try:
            with self._services.tracing.span("invoke_agent", state.speaker, about):
                return await _within_deadline(context)
        except asyncio.CancelledError:
            broadcast.close_draft()
            await self._record_dropped(context.meter.usage)
            raise
        finally:
            self._context = None
            context.meter.close()

    async def _record_dropped(self, usage: Usage) -> None:
        """Another process's pause cannot know what the call that it stopped had used."""

        def restate_pause(decision: Decision) -> None:
            if paused := decision.state.paused:
                decision.add(replace(paused, usage=usage))

        if usage.model_calls and self.state.paused:
            with suppress(NotFoundError, UnavailableError):
                self.update((await self._journal.commit(self.state, restate_pause)).state)

    async def _commit(self, basis: State, step: StepResult) -> None:
        """Store finished work, however long a pause or the store makes it wait.

        It is dropped if the conversation has left the step that the work began at: another worker
        has taken that step, or the conversation has ended.
        """
        held = False

        def decide_if_current(decision: Decision) -> None:
            nonlocal held
            current = decision.state.step_id == basis.step_id
            held = current and decision.state.paused is not None and not step.during_pause
            if current and not held:
                step.decide(decision)

        while True:
            try:
                receipt = await self._journal.commit(self.state, decide_if_current)
            except NewerFormatError:
                raise
            except UnavailableError as error:
                await wait_for_store(error)
                continue
            self.update(receipt.state)
            if not held or self.stopping:
                return
            while self.state.paused:
                self._changed.clear()
                await self._changed.wait()


async def _within_deadline(context: TurnContext) -> StepResult:
    if (expire_time := context.state.expire_time) is None:
        return await take_step(context)
    try:
        async with asyncio.timeout((expire_time - now()).total_seconds()) as limit:
            return await take_step(context)
    except TimeoutError:
        if not limit.expired():
            raise
    return StepResult(
        partial(Decision.end, reason=EndReason.MAX_DURATION, dropped=context.meter.usage)
    )


def _is_about_the_store(error: Exception) -> bool:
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
