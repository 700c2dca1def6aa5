"""The one way that events get into a log: decide, append, and only then tell anyone."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from msgspec.structs import replace

from nextspeaker.authoring.graph import Graph
from nextspeaker.base.text import quoted
from nextspeaker.conversation import family, timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address, State, blank_state
from nextspeaker.errors import AlreadyExistsError, ExhaustedError
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.clock import now
from nextspeaker.stores import Store
from nextspeaker.stores.coordination import Ownership
from nextspeaker.stores.reading import state_of
from nextspeaker.stores.records import Change, ConflictError, Schedule, not_found
from nextspeaker.telemetry.tracing import NoTracing

Decide = Callable[[Decision], None]

# Set around a call whose tenant has no room for another running conversation.
NO_ROOM: ContextVar[ExhaustedError | None] = ContextVar("no_room", default=None)


class Receipt(NamedTuple):
    state: State
    seq: int  # the first event that the request stored, now or before; with none, the head


class Journal:
    def __init__(
        self, store: Store, catalog: Catalog, ownership: Ownership, tracing: NoTracing
    ) -> None:
        self._tracing = tracing
        self._store = store
        self._catalog = catalog
        self.ownership = ownership
        self.listeners: list[Callable[[Decision], None]] = []

    async def load(self, address: Address) -> State:
        return await state_of(self._store, address)

    async def create(
        self, address: Address, graph: Graph, decide: Decide, request_id: str
    ) -> State:
        await self._catalog.pin(address.tenant, graph)
        time = now()
        decision = Decision(graph, blank_state(address, time), time)
        decide(decision)
        is_known = NO_ROOM.get() and await self._store.load(address)  # a repeat needs no room
        if not is_known and await self._append(decision, request_id):
            return decision.state
        if request_id and await self._store.request_seq(address, request_id) == 1:
            return await self.load(address)
        message = f"conversation {quoted(address.id)} already exists"
        raise AlreadyExistsError(message, "CONVERSATION_EXISTS", conversation_id=address.id)

    async def commit(self, state: State, decide: Decide, request_id: str = "") -> Receipt:
        """A writer that loses the race catches up and decides again."""
        address, created = state.address, state.create_time
        while True:
            if request_id and (seq := await self._store.request_seq(address, request_id)):
                return Receipt(await self.load(address), seq)
            if decision := await self._with_family(state):
                decide(decision)
                if await self._append(decision, request_id):
                    return Receipt(decision.state, state.last_seq + bool(decision.events))
            if (state := await self.load(address)).create_time != created:
                raise not_found(address)  # it was deleted, and its id used again

    async def meet_deadline(self, state: State) -> State:
        """A post that is late stays late, though no engine was there to notice the time."""
        waiter = await self.innermost(state)
        if waiter.paused or (due := timers.due_time(waiter)) is None or due > now():
            return state
        await self.commit(waiter, timers.move_on)
        return await self.load(state.address)

    async def innermost(self, state: State) -> State:
        while state.has_live_child:
            state = await self.load(Address(state.tenant, state.child_id))
        return state

    async def _with_family(self, state: State) -> Decision | None:
        """None if the family moved on while it was being read."""
        time = now()

        async def relative(conversation_id: str) -> Decision:
            found = await self.load(Address(state.tenant, conversation_id))
            return Decision(await self._catalog.of(found), found, time)

        inner = outer = decision = Decision(await self._catalog.of(state), state, time)
        while inner.state.has_live_child:
            inner.adopt(child := await relative(inner.state.child_id))
            if (inner := child).state.end_reason:
                return None
        while outer.state.parent_id and not state.end_reason:
            (parent := await relative(outer.state.parent_id)).adopt(outer)
            outer = parent
        return decision

    async def _append(self, decision: Decision, request_id: str) -> bool:
        levels = family.reconcile(decision)
        if not (changed := [level for level in levels if level.events]):
            return True
        if (refusal := NO_ROOM.get()) and any(level.sets_running for level in changed):
            raise refusal
        for level in changed:
            if (
                level.sets_running
                and (span := self._tracing.traceparent()) != level.state.traceparent
            ):
                level.state = replace(level.state, traceparent=span)
        changes = [
            Change(it.events, it.state, self._schedule(it), request_id if it is decision else "")
            for it in levels
            if it.events or it is decision
        ]
        # Shielded, so that a caller who hangs up cannot leave events stored but never announced.
        return await asyncio.shield(self._append_and_announce(changes, changed))

    async def _append_and_announce(self, changes: list[Change], changed: list[Decision]) -> bool:
        try:
            await self._store.append(changes)
        except ConflictError:
            return False
        for decision in changed:
            for listener in self.listeners:
                listener(decision)
        return True

    def _schedule(self, decision: Decision) -> Schedule | None:
        state = decision.state
        if not decision.events or (state.runnable and not decision.sets_running):
            return None
        if state.runnable:
            return Schedule(None if self.ownership.drives else decision.now, self.ownership.owner)
        return Schedule(timers.due_time(state), self.ownership.owner)
