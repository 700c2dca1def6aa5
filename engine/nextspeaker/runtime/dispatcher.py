"""Giving each conversation that can move one activation, and the others nothing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nextspeaker.base.background import Background
from nextspeaker.base.log import logger
from nextspeaker.conversation import timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Paused
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.values import PauseReason
from nextspeaker.errors import NewerFormatError, NotFoundError, UnavailableError
from nextspeaker.runtime.activation import Activation
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.journal import Journal
from nextspeaker.runtime.watch_hub import RENEW_SECONDS, WatchHub
from nextspeaker.stores.coordination import Changed, Coordinator, News, Ownership
from nextspeaker.stores.protocol import Store

_DUE_AT_ONCE = 200
_DEATHS_ALLOWED = 10


class Dispatcher:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        hub: WatchHub,
        ownership: Ownership,
        activate: Callable[[State], Activation],
    ) -> None:
        self._store = store
        self._journal = journal
        self._hub = hub
        self._ownership = ownership
        self._new_activation = activate
        self._activations: dict[Address, Activation] = {}
        self._stale: set[Address] = set()  # activations whose logs others have changed
        self._has_stale = asyncio.Event()
        self._stopping = False
        self._background = Background()
        self._coordinator: Coordinator | None = None

    @property
    def is_shared(self) -> bool:
        """Whether work reaches it as jobs, and news from other replicas."""
        return self._coordinator is not None and self._coordinator.is_shared

    def is_driving(self, address: Address) -> bool:
        return address in self._activations

    async def start(self) -> None:
        self._coordinator = await self._store.join(self._ownership, self)
        self._hub.tell = self._coordinator.tell
        self._background.repeat(self._poll, self._refresh)
        if self.is_shared:
            self._background.repeat(self._renew_interest)

    async def stop(self, grace: float) -> None:
        """Let steps that are under way finish for `grace` seconds. The rest are run again later."""
        self._stopping = True
        if self._coordinator:
            self._coordinator.drain()
        activations = list(self._activations.values())
        for activation in activations:
            activation.stopping = True
        tasks = [activation.task for activation in activations]
        if tasks and grace > 0:
            await asyncio.wait(tasks, timeout=grace)
        for activation in activations:
            activation.abandon()
        await asyncio.gather(self._background.stop(), *tasks, return_exceptions=True)
        if self._coordinator:
            await self._coordinator.close()

    async def drive(
        self, state: State, deaths: int, must_give_way: Callable[[], bool] | None = None
    ) -> None:
        if deaths >= _DEATHS_ALLOWED and state.runnable:
            with suppress(NotFoundError, NewerFormatError):
                await self._journal.commit(state, partial(_give_up, state.last_seq))
            return
        if deaths and state.runnable:
            logger().info("recovering", conversation=state.id, speaker=state.speaker, deaths=deaths)
        self._activate(state, deaths)
        try:
            while activation := self._activations.get(state.address):
                activation.must_give_way = must_give_way
                await asyncio.wait([activation.task])
        except asyncio.CancelledError:
            self.forget(state.address)
            raise

    def hear(self, news: News, sender: str) -> None:
        self._hub.hear(news, sender)
        if isinstance(news, Changed):
            self._mark_stale(news.address)

    def on_commit(self, decision: Decision) -> None:
        address = decision.state.address
        if (decision.sets_running and not self.is_shared) or address in self._activations:
            self._activate(decision.state)
        if activation := self._activations.get(address):
            activation.history.absorb(decision.events)

    async def adopt(self, state: State) -> None:
        """Take over the work or the timer of a conversation that another process may have left."""
        for level in await self._journal.with_live_children(state):
            if level.live_child_id:
                continue  # all of its work is its child's
            if self._coordinator and self._ownership.drives:
                await self._coordinator.adopt(level)
            if not self.is_shared:
                await self._activate_as_it_is_now(level)

    async def _activate_as_it_is_now(self, earlier: State) -> None:
        """This process may have taken its turn since `earlier`, and must not take it again."""
        address, state = earlier.address, earlier
        if earlier.runnable and not self.is_driving(address):
            if (latest := await self._store.load(address)) is None:
                return
            state = latest
        self._activate(state)
        self._mark_stale(address)

    def forget(self, address: Address) -> None:
        if activation := self._activations.pop(address, None):
            activation.abandon()

    def _activate(self, state: State, deaths: int = 0) -> None:
        if activation := self._activations.get(state.address):
            activation.update(state)
        elif state.runnable and self._ownership.drives and not self._stopping:
            activation = self._activations[state.address] = self._new_activation(state)
            activation.lost_calls = deaths
            activation.task.add_done_callback(lambda _: self._finished(activation))

    def _finished(self, activation: Activation) -> None:
        state, task = activation.state, activation.task
        if self._activations.get(state.address) is not activation:
            return
        del self._activations[state.address]
        if not task.cancelled() and (error := task.exception()):
            logger().error("activation failed", conversation=state.id, exc_info=error)
        elif not activation.stopping:
            self._activate(state)  # it may have been resumed while it wound down

    def _mark_stale(self, address: Address) -> None:
        if address in self._activations:
            self._stale.add(address)
            self._has_stale.set()

    async def _refresh(self) -> None:
        await self._has_stale.wait()
        for address in list(self._stale):
            self._stale.discard(address)
            if (activation := self._activations.get(address)) is None:
                continue
            try:
                state = await self._store.load(address)
            except NewerFormatError:
                state = None
            except UnavailableError:
                self._stale.add(address)
                raise
            if state and state.create_time == activation.state.create_time:
                activation.update(state)
            elif self._activations.get(address) is activation:
                self.forget(address)
        if not self._stale:
            self._has_stale.clear()

    async def _poll(self) -> None:
        store, hub = self._store, self._hub
        await asyncio.sleep(store.poll_seconds)
        addresses = list(hub.broadcasts)
        if addresses and (last_seqs := await store.last_seqs(addresses)) is not None:
            for address in addresses:
                broadcast, head = hub.broadcasts.get(address), last_seqs.get(address, 0)
                if broadcast and (not head or head > broadcast.last_seq):
                    hub.invalidate(address, head)
                    self._mark_stale(address)
        has_more = self._ownership.drives and await self._act_on_timers(_DUE_AT_ONCE)
        while has_more:  # so many are due that tenants take turns
            tenants = await store.tenants_due(now())
            share = max(_DUE_AT_ONCE // max(len(tenants), 1), 1)
            has_more = any(
                await asyncio.gather(*(self._act_on_timers(share, it) for it in tenants))
            )

    async def _act_on_timers(self, limit: int, tenant: str | None = None) -> bool:
        """Whether more may be due."""
        if self._stopping:
            return False
        states = await self._store.take_due(now(), self._ownership, limit, tenant)
        await asyncio.gather(*map(self._move_on, states))
        return len(states) == limit

    async def _move_on(self, state: State) -> None:
        if state.runnable:
            self._activate(state)
        else:
            with suppress(NotFoundError, NewerFormatError):
                await self._journal.commit(state, timers.act_if_due)

    async def _renew_interest(self) -> None:
        await asyncio.sleep(RENEW_SECONDS)
        self._hub.renew_interest()


def _give_up(last_seq: int, decision: Decision) -> None:
    if decision.state.last_seq == last_seq:
        detail = f"the engine stopped {_DEATHS_ALLOWED} times in a row while taking this turn"
        decision.add(Paused(reason=PauseReason.CRASH_LOOP, detail=detail))
