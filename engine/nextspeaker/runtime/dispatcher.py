"""Giving each conversation that can move one activation, and the others nothing."""

import asyncio
from contextlib import suppress

from nextspeaker.conversation import timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address, State
from nextspeaker.errors import NotFoundError, UnavailableError
from nextspeaker.log import logger
from nextspeaker.runtime.activation import Activation
from nextspeaker.runtime.journal import now
from nextspeaker.runtime.parts import Parts

_POLL_SECONDS = 0.2
_DUE_AT_ONCE = 200


class Dispatcher:
    def __init__(self, parts: Parts, *, recovers: bool) -> None:
        self._parts = parts
        self._recovers = recovers
        self._activations: dict[Address, Activation] = {}
        self._stopping = False
        self._poller = asyncio.create_task(self._poll())

    async def recover(self) -> None:
        for state in await self._parts.store.running():
            logger().info("recovering", conversation=state.id, speaker=state.speaker)
            self.activate(state)

    def activate(self, state: State) -> None:
        if activation := self._activations.get(state.address):
            activation.notice(state)
        elif state.runnable and self._parts.journal.drives and not self._stopping:
            activation = self._activations[state.address] = Activation(self._parts, state)
            activation.task.add_done_callback(lambda _: self._finished(activation))

    async def adopt(self, state: State) -> None:
        """Take over the work or the timer of a conversation that another process may have left."""
        self.activate(state := await self._parts.journal.innermost(state))
        if self._parts.journal.drives and timers.due_time(state):
            await self._parts.store.own(state.address, self._parts.journal.owner)

    def notice(self, decision: Decision) -> None:
        address = decision.state.address
        if decision.sets_running or address in self._activations:
            self.activate(decision.state)
        if activation := self._activations.get(address):
            activation.history.absorb(decision.events)

    def forget(self, address: Address) -> None:
        if activation := self._activations.pop(address, None):
            activation.abandon()

    async def stop(self, grace: float) -> None:
        """Let turns that are under way finish for `grace` seconds. The rest are run again later."""
        self._stopping = True
        self._poller.cancel()
        activations = list(self._activations.values())
        for activation in activations:
            activation.stopping = True
        tasks = [activation.task for activation in activations]
        if tasks and grace > 0:
            await asyncio.wait(tasks, timeout=grace)
        for activation in activations:
            activation.abandon()
        await asyncio.gather(self._poller, *tasks, return_exceptions=True)

    def _finished(self, activation: Activation) -> None:
        state, task = activation.state, activation.task
        if self._activations.get(state.address) is not activation:
            return
        del self._activations[state.address]
        if not task.cancelled() and (error := task.exception()):
            logger().error("activation failed", conversation=state.id, exc_info=error)
        elif not activation.stopping:
            self.activate(state)  # it may have been resumed while it wound down

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if await self._parts.store.changed_elsewhere():
                    await self._refresh()
                while self._parts.journal.drives and await self._take_due():
                    pass
            except UnavailableError as error:
                logger().error("store unavailable", cause=str(error))
            except Exception:
                logger().exception("polling failed")

    async def _refresh(self) -> None:
        self._parts.hub.invalidate()
        for address, activation in list(self._activations.items()):
            state = await self._parts.store.load(address)
            if state and state.create_time == activation.state.create_time:
                activation.notice(state)
            elif self._activations.get(address) is activation:
                self.forget(address)

    async def _take_due(self) -> bool:
        states = await self._parts.store.take_due(
            now(), self._parts.journal.owner, anyones=self._recovers, limit=_DUE_AT_ONCE
        )
        await asyncio.gather(*map(self._move_on, states))
        return len(states) == _DUE_AT_ONCE

    async def _move_on(self, state: State) -> None:
        if state.runnable:
            self.activate(state)
        else:
            with suppress(NotFoundError):
                await self._parts.journal.commit(state, timers.move_on)
