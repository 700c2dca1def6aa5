"""Driving one conversation until it waits, pauses or ends."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import partial

import structlog
from msgspec.structs import replace

from nextspeaker.base.askers import Asker, asker
from nextspeaker.base.background import wait_for_store
from nextspeaker.conversation import timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import CallDropped, Stored
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.voices import voice_of
from nextspeaker.errors import NewerFormatError, NotFoundError, UnavailableError
from nextspeaker.runtime.bindings import BindingsFinder
from nextspeaker.runtime.broadcast import Broadcast
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.journal import Decide, Journal
from nextspeaker.runtime.open_steps import OpenSteps
from nextspeaker.runtime.pacing import Pacing
from nextspeaker.runtime.step import Step, is_about_the_store
from nextspeaker.runtime.watch_hub import WatchHub
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.history import History
from nextspeaker.speakers.services import SpeakerServices
from nextspeaker.stores.protocol import Store


class _Outcome(Enum):
    """Of trying to store a step's result."""

    DECIDED = auto()
    HELD = auto()  # until a pause is over
    STALE = auto()


class Activation:
    """The task of one conversation that can move. It takes a step, stores it, and goes round.

    While a group has the floor, each member does that in a task of its own.
    """

    def __init__(
        self,
        state: State,
        *,
        store: Store,
        journal: Journal,
        hub: WatchHub,
        open_steps: OpenSteps,
        pacing: Pacing,
        catalog: Catalog,
        bindings: BindingsFinder,
        services: SpeakerServices,
    ) -> None:
        self._journal = journal
        self._hub = hub
        self._open_steps = open_steps
        self._pacing = pacing
        self._catalog = catalog
        self._bindings = bindings
        self._services = services
        self.state = state
        self.history = History(store, state.address, state.graph_changes)
        self.stopping = False  # finish the current steps, and start no other
        self.lost_calls = 0  # how often an engine has died in the steps that it starts at
        self.must_give_way: Callable[[], bool] | None = None  # asked between turns
        self._first_state = state
        self._steps: set[Step] = set()
        self._changed = asyncio.Event()
        self._committing = asyncio.Lock()  # members would only make each other lose races
        self.task = asyncio.create_task(self._run())

    def update(self, state: State) -> None:
        """Take in a commit, ours or another's, and drop work that it has made pointless."""
        if state.last_seq <= self.state.last_seq:
            return
        self.state = state
        self._changed.set()
        for step in self._steps:
            step.drop_if_pointless(state)

    def abandon(self) -> None:
        self.stopping = True
        self.task.cancel()

    async def _run(self) -> None:
        structlog.contextvars.clear_contextvars()
        asker.set(Asker(*self.state.address))
        caller = self._services.tracing.within(self.state.traceparent)
        with caller, self._hub.broadcast(self.state.address) as broadcast:
            try:
                while self.state.runnable and not self.stopping:
                    turns = self.state.turns
                    if self.state.gathering:
                        await self._run_members(broadcast)
                    else:
                        await self._take_step(self.state, broadcast)
                    if self.must_give_way and self.state.turns > turns and self.state.runnable:
                        self.stopping |= self.must_give_way()
            finally:
                broadcast.close_drafts()

    async def _run_members(self, broadcast: Broadcast) -> None:
        """Until none has work. A client may give one work again while the others are at theirs."""
        at_work: set[str] = set()

        async def run(name: str) -> None:
            while name in self._members_due():
                await self._take_step(self.state.voice(name), broadcast)
            at_work.remove(name)
            self._changed.set()

        async with asyncio.TaskGroup() as tasks:
            while (due := self._members_due()) or at_work:
                for name in [name for name in due if name not in at_work]:
                    at_work.add(name)
                    tasks.create_task(run(name))
                await self._until_change_or_deadline()

    async def _until_change_or_deadline(self) -> None:
        """A store keeps no timer for a conversation that is being driven, so this is the one."""
        self._changed.clear()
        due = None if self.stopping or self.state.paused else timers.due_time(self.state)
        with suppress(TimeoutError):
            async with asyncio.timeout((due - now()).total_seconds() if due else None):
                await self._changed.wait()
                return
        try:
            await self._commit(timers.act_if_due)
        except (NotFoundError, NewerFormatError):
            self.stopping = True
        except UnavailableError as error:
            await wait_for_store(error)

    def _members_due(self) -> list[str]:
        state = self.state
        if self.stopping or state.paused or not state.gathering:
            return []
        return [name for name, member in state.gathering.members.items() if member.has_work]

    async def _take_step(self, voice: State, broadcast: Broadcast) -> None:
        structlog.contextvars.bind_contextvars(conversation=voice.id, speaker=voice.speaker)
        was_lost = self.lost_calls and voice.last_seq == self._first_state.last_seq
        await self._pacing.begin_step(voice.tenant)
        self._steps.add(step := Step(voice, self.lost_calls if was_lost else 0))
        self._open_steps.add(step)
        try:
            if not self.stopping:
                await self._work_and_store(step, broadcast)
        except (NotFoundError, NewerFormatError):
            self.stopping = True  # it was deleted, or is a newer replica's now
        except UnavailableError as error:
            await wait_for_store(error)
        finally:
            self._steps.remove(step)
            self._open_steps.remove(step)
            self._pacing.end_step(voice.tenant)

    async def _work_and_store(self, step: Step, broadcast: Broadcast) -> None:
        try:
            result = await self._work(step, broadcast)
            if not (result and await self._store(step, result)):
                await self._record_dropped(step)
        except Exception as error:
            if is_about_the_store(error):
                raise
            broadcast.stages[step.basis.speaker].close()
            await self._store(step, step.failed(error))

    async def _work(self, step: Step, broadcast: Broadcast) -> StepResult | None:
        voice = step.basis
        plan = await self._catalog.plan_of(voice)
        bindings = await self._bindings.find(voice, plan)
        if len(voice.graph_changes) > len(self.history.graph_changes):
            self.history = self.history.after_changes(voice.graph_changes)
        await self.history.catch_up(voice.last_seq)
        if self.state.paused or self.state.voice(voice.speaker).step_id != voice.step_id:
            return None
        draft = broadcast.draft_for(plan, voice)
        return await step.work(
            TurnContext(
                self._services,
                plan,
                bindings,
                voice,
                self.history,
                draft,
                step.meter,
                self.state.variables,
                record_aside=partial(self._record_aside, step),
            )
        )

    async def _record_aside(self, step: Step, aside: Stored) -> None:
        await self._store(step, StepResult(lambda it: it.add(aside), during_pause=True))

    async def _record_dropped(self, step: Step) -> None:
        """Another process cannot know what the call that it stopped had used."""
        basis, usage = step.basis, step.meter.usage
        if step.is_counted or not usage.model_calls:
            return
        is_recorded = False

        def record(decision: Decision) -> None:
            nonlocal is_recorded
            state = decision.state
            is_recorded = step.is_counted or not state.end_reason
            if step.is_counted:
                return  # by a commit that this process heard of only after it had read it
            if state.paused and state.attempt == basis.attempt:
                decision.add(replace(state.paused, usage=usage))
            elif is_recorded:
                decision.add(CallDropped(speaker=basis.speaker, usage=usage))

        with suppress(UnavailableError):
            await self._commit(record)
            level = self.state
            while not is_recorded and level.parent_id:  # a join has cancelled this child
                level = await self._journal.load(Address(level.tenant, level.parent_id))
                await self._journal.commit(level, record)

    async def _store(self, step: Step, result: StepResult) -> bool:
        """Store finished work, however long a pause or the store makes it wait.

        False if it is surely not stored, since the conversation has left the step that it began at:
        another worker took that step, or it was interrupted, its group joined, or all has ended.
        """
        basis, outcome, may_be_stored = step.basis, _Outcome.STALE, False

        def decide_if_current(decision: Decision) -> None:
            nonlocal outcome
            state = decision.state
            if step.is_counted or not state.still_needs(basis):
                outcome = _Outcome.STALE
            elif state.paused and not (result.during_pause or state.gathering):
                outcome = _Outcome.HELD
            else:
                outcome = _Outcome.DECIDED
                result.decide(voice_of(decision, basis.speaker))

        while True:
            try:
                await self._commit(decide_if_current)
            except NewerFormatError:
                raise
            except UnavailableError as error:
                may_be_stored |= outcome is _Outcome.DECIDED  # it may have failed only to say so
                await wait_for_store(error)
                continue
            if outcome is not _Outcome.HELD or self.stopping:
                return outcome is not _Outcome.STALE or may_be_stored
            while self.state.paused and self.state.still_needs(basis):
                self._changed.clear()
                await self._changed.wait()

    async def _commit(self, decide: Decide) -> None:
        async with self._committing:
            self.update((await self._journal.commit(self.state, decide)).state)
