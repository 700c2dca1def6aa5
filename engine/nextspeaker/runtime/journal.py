"""The one way that events get into a log: decide, append, and only then tell anyone."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from nextspeaker.base.effort import TooSlowError, hastily
from nextspeaker.base.off_loop import TURNS, without_stalling
from nextspeaker.base.text import quoted
from nextspeaker.base.tracing import Tracing
from nextspeaker.conversation import family, timers
from nextspeaker.conversation.bindings_record import BindingsRecord
from nextspeaker.conversation.child_ids import is_within_group, root_id
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import unwrapped
from nextspeaker.conversation.state import Address, State, Status, blank_state
from nextspeaker.errors import AlreadyExistsError, ExhaustedError, NextspeakerError
from nextspeaker.plan.plan import Plan
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.family_locks import FamilyLocks
from nextspeaker.runtime.open_steps import Claims, OpenSteps
from nextspeaker.stores.coordination import Ownership
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.reading import state_of
from nextspeaker.stores.records import (
    Change,
    ConflictError,
    Schedule,
    StoredFile,
    changed_group_seats,
    not_found,
)

Decide = Callable[[Decision], None]
# Entered around an append that sets a conversation running. It may raise, and then none is made.
Admit = Callable[[], AbstractAsyncContextManager[None]]


class ClientCall(NamedTuple):
    """What the journal needs to know of the call that asked for a change."""

    key: str = ""  # a repeat of the call has the same key, and is not done again
    admit: Admit = nullcontext


_BY_ENGINE = ClientCall()


class Receipt(NamedTuple):
    state: State
    seq: int  # the first event that the request stored, now or before; with none, the log's last


class Journal:
    def __init__(
        self,
        store: Store,
        catalog: Catalog,
        ownership: Ownership,
        tracing: Tracing,
        open_steps: OpenSteps,
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._ownership = ownership
        self._tracing = tracing
        self._open_steps = open_steps
        self._sharing_budget = FamilyLocks()
        self._deciding_slowly = FamilyLocks()
        self._counting_steps = FamilyLocks()
        self.listeners: list[Callable[[Decision], None]] = []

    async def load(self, address: Address) -> State:
        return await state_of(self._store, address)

    async def create(
        self,
        address: Address,
        plan: Plan,
        bindings: BindingsRecord | None,
        decide: Decide,
        request: ClientCall,
    ) -> State:
        def begin() -> list[Decision]:
            time = now()
            return _decided(Decision(plan, blank_state(address, time, bindings), time), decide)

        decision = (levels := await without_stalling(begin))[-1]
        try:
            if await self._append(decision, levels, request, Claims(self._open_steps)):
                return decision.state
        except ExhaustedError:
            # A repeat of an earlier create starts nothing, so it is answered even at the cap.
            if await self._store.load(address) is None:
                raise
        if request.key and await self._store.request_seq(address, request.key):
            return await self.load(address)
        message = f"conversation {quoted(address.id)} already exists"
        raise AlreadyExistsError(message, "CONVERSATION_EXISTS", conversation_id=address.id)

    async def commit(
        self, state: State, decide: Decide, request: ClientCall = _BY_ENGINE
    ) -> Receipt:
        """A writer that loses the race catches up and decides again."""
        is_side_by_side = is_within_group(state.id) or (state.gathering and state.live_children)
        if not (is_side_by_side and await self._has_budget(state)):
            return await self._commit(state, decide, request)
        # Each has a log of its own, so none would lose a race for having missed what another spent.
        async with self._sharing_budget.of(state):
            return await self._commit(state, decide, request)

    async def _has_budget(self, state: State) -> bool:
        """Whether it or a parent limits tokens or money."""
        limits = (await self._catalog.plan_of(state)).limits
        if limits.max_total_tokens is not None or limits.max_cost is not None:
            return True
        parent = Address(state.tenant, state.parent_id)
        return bool(parent.id) and await self._has_budget(await self.load(parent))

    async def _commit(self, state: State, decide: Decide, request: ClientCall) -> Receipt:
        """A slow decision is made in a thread. Quicker ones wait, or it would lose every race."""
        await self._deciding_slowly.wait_for_holder(state)
        try:
            return await self._race(state, decide, request, is_slow=False)
        except TooSlowError:
            pass
        async with self._deciding_slowly.of(state):
            return await self._race(state, decide, request, is_slow=True)

    async def _race(
        self, state: State, decide: Decide, request: ClientCall, *, is_slow: bool
    ) -> Receipt:
        address, created = state.address, state.create_time
        while True:
            if request.key and (seq := await self._store.request_seq(address, request.key)):
                return Receipt(await self.load(address), seq)
            if decision := await self._with_family(state, claims := Claims(self._open_steps)):
                # These states may hold a step's usage that the step does not yet know is counted.
                await self._counting_steps.wait_for_holder(state)
                if is_slow:
                    levels = await TURNS.run(_decided, decision, decide)
                else:
                    levels = hastily(_decided, decision, decide)
                try:
                    if await self._append(decision, levels, request, claims):
                        seq = decision.receipt_seq or state.last_seq + bool(decision.events)
                        return Receipt(decision.state, seq)
                except ExhaustedError:
                    # If a rival has set it running, this call may be a repeat, or start nothing.
                    if (await self.load(address)).last_seq == state.last_seq:
                        raise
            if (state := await self.load(address)).create_time != created:
                raise not_found(address)  # it was deleted, and its id used again

    async def rehearse(self, state: State, decide: Decide) -> Decision:
        """What `commit` would store. Nothing is stored."""
        while not (decision := await self._with_family(state, Claims(self._open_steps))):
            state = await self.load(state.address)
        await TURNS.run(_decided, decision, decide)
        return decision

    async def act_if_overdue(self, state: State) -> State:
        """Act on a deadline that has passed unnoticed, so that a late post is not taken."""
        time = now()
        overdue = [
            it
            for it in await self.with_live_children(state)
            if not it.paused and (due := timers.due_time(it)) and due <= time
        ]
        for waiter in overdue:
            await self.commit(waiter, timers.act_if_due)
        return await self.load(state.address) if overdue else state

    async def with_live_children(self, state: State) -> list[State]:
        """It, its children, theirs, and so on."""
        found = [state]
        for parent in found:
            found += [await self.load(Address(state.tenant, it)) for it in parent.live_children]
        return found

    async def _with_family(self, state: State, claims: Claims) -> Decision | None:
        """An empty decision, linked to those of its parents and of all their live children.

        None if `state` is out of date, so that the caller loads it again.
        """
        time = now()

        async def blank(of: State) -> Decision:
            return Decision(await self._catalog.plan_of(of), of, time, claims)

        async def relative(conversation_id: str) -> Decision:
            return await blank(await self.load(Address(state.tenant, conversation_id)))

        levels = [outer := await blank(state)]
        while outer.state.parent_id and not state.end_reason:
            parent = await relative(outer.state.parent_id)
            if outer.state.id not in parent.state.live_children:
                return None
            parent.link_child(outer)
            levels.append(outer := parent)
        for level in levels:
            for child_id in level.state.live_children:
                if child_id not in level.children:
                    level.link_child(child := await relative(child_id))
                    if child.state.end_reason:
                        return None
                    levels.append(child)
        return levels[0]

    async def _append(
        self, decision: Decision, levels: list[Decision], request: ClientCall, claims: Claims
    ) -> bool:
        """False if another writer came first.

        A request is recorded even if it changed nothing. Otherwise its retry would be decided
        again later, when it might change something.
        """
        changed = [level for level in levels if level.events]
        if not (changed or request.key):
            return True
        starting = [level for level in changed if level.sets_running]
        for level in starting:
            level.state = replace(level.state, traceparent=self._tracing.traceparent())
        changes = [
            Change(
                it.events,
                it.state,
                self._schedule(it),
                request.key if it is decision else "",
                _files_of(it),
                changed_group_seats(it.before, it.state),
                it.receipt_seq,
            )
            for it in levels
            if it.events or it is decision
        ]
        async with request.admit() if starting and _adds_to_running(levels) else nullcontext():
            # Shielded, so that a caller who hangs up cannot leave events stored but not announced.
            outcome = await asyncio.shield(self._append_and_announce(changes, changed, claims))
        if isinstance(outcome, NextspeakerError):
            raise outcome
        return outcome

    async def _append_and_announce(
        self, changes: list[Change], changed: list[Decision], claims: Claims
    ) -> bool | NextspeakerError:
        """A failure is returned. If it were raised with its caller gone, it would log as a bug."""
        counting = self._counting_steps.of(changes[0].state) if claims.takes_usage else None
        try:
            async with counting or nullcontext():
                await self._store.append(changes)
                claims.confirm()
        except ConflictError:
            return False
        except NextspeakerError as error:
            return error
        for decision in changed:
            for listener in self.listeners:
                listener(decision)
        return True

    def _schedule(self, decision: Decision) -> Schedule | None:
        """When an engine must next look at it. None leaves the stored schedule as it is."""
        state, owner = decision.state, self._ownership.owner
        if not decision.events or (state.runnable and not decision.sets_running):
            return None
        if state.runnable:
            return Schedule(None if self._ownership.drives else decision.now, owner)
        return Schedule(timers.due_time(state), owner)


def _decided(decision: Decision, decide: Decide) -> list[Decision]:
    """It and the rest of its family, each after its own children."""
    decide(decision)
    return family.reconcile(decision)


def _adds_to_running(family: list[Decision]) -> bool:
    """A family counts once, and is running already if any member or child of it is at work."""
    before = next(it.before for it in family if not it.state.parent_id)
    return not (before.last_seq and before.status is Status.RUNNING)


def _files_of(decision: Decision) -> list[StoredFile]:
    """A fork gets copies of its source's files, since it outlives that."""
    started = decision.events[0].started if decision.events else None
    if not (decision.files or (started and started.forked_from)):
        return []
    files: dict[str, bytes | None] = {}
    if source := root_id(started.forked_from) if started else "":
        bodies = (unwrapped(event.body) for event in decision.events)
        files = {it.id: None for body in bodies for it in getattr(body, "attachments", ())}
    tenant, owner = decision.state.tenant, root_id(decision.state.id)
    return [StoredFile(tenant, owner, *it, source) for it in (files | decision.files).items()]
