"""The one way that events get into a log: decide, append, and only then tell anyone."""

import asyncio
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import PauseReason
from nextspeaker.conversation.state import Address, State, Status, blank_state
from nextspeaker.errors import AlreadyExistsError, NotFoundError
from nextspeaker.graph.graph import Graph
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.stores import Store
from nextspeaker.stores.records import Change, ConflictError, Schedule
from nextspeaker.text import quoted

Decide = Callable[[Decision], None]

_LONGEST_OUTAGE_DELAY = 60


class Receipt(NamedTuple):
    state: State
    seq: int  # the first event that the request stored, now or before; 0 if it needed none


def now() -> datetime:
    return datetime.now(UTC)


def not_found(address: Address) -> NotFoundError:
    message = f"there is no conversation {quoted(address.id)}"
    return NotFoundError(message, "CONVERSATION_NOT_FOUND", conversation_id=address.id)


class Journal:
    def __init__(self, store: Store, catalog: Catalog, *, drives: bool) -> None:
        self._store = store
        self._catalog = catalog
        self.drives = drives
        self.owner = secrets.token_hex(8)
        self.listeners: list[Callable[[Decision], None]] = []

    async def load(self, address: Address) -> State:
        if (state := await self._store.load(address)) is None:
            raise not_found(address)
        return state

    async def create(
        self, address: Address, graph: Graph, decide: Decide, request_id: str
    ) -> State:
        await self._catalog.pin(address.tenant, graph)
        time = now()
        decision = Decision(graph, blank_state(address, time), time)
        decide(decision)
        if await self._append(decision, request_id):
            return decision.state
        if request_id and await self._store.request_seq(address, request_id) == 1:
            return await self.load(address)
        message = f"conversation {quoted(address.id)} already exists"
        raise AlreadyExistsError(message, "CONVERSATION_EXISTS", conversation_id=address.id)

    async def commit(self, state: State, decide: Decide, request_id: str = "") -> Receipt:
        """A writer that loses the race catches up and decides again."""
        graph = await self._catalog.of(state)
        while True:
            if request_id and (seq := await self._store.request_seq(state.address, request_id)):
                return Receipt(await self.load(state.address), seq)
            decision = Decision(graph, state, now())
            decide(decision)
            if not decision.events:
                return Receipt(state, 0)
            if await self._append(decision, request_id):
                return Receipt(decision.state, decision.events[0].seq)
            state = await self.load(state.address)
            if state.create_time != decision.state.create_time:
                raise not_found(state.address)  # it was deleted, and its id used again

    async def _append(self, decision: Decision, request_id: str) -> bool:
        # Shielded, so that a caller who hangs up cannot leave events stored but never announced.
        return await asyncio.shield(self._append_and_announce(decision, request_id))

    async def _append_and_announce(self, decision: Decision, request_id: str) -> bool:
        change = Change(decision.events, decision.state, self._schedule(decision), request_id)
        try:
            await self._store.append([change])
        except ConflictError:
            return False
        for listener in self.listeners:
            listener(decision)
        return True

    def _schedule(self, decision: Decision) -> Schedule | None:
        state = decision.state
        if state.status is Status.RUNNING and not decision.sets_running:
            return None
        owner = self.owner if self.drives else ""
        if state.status is Status.RUNNING:
            return Schedule(None if self.drives else decision.now, owner)
        return Schedule(due_time(state), owner)


def due_time(state: State) -> datetime | None:
    """When a conversation that is not running moves on by itself."""
    if state.paused and state.paused.reason is PauseReason.PROVIDER_UNAVAILABLE:
        delay = min(2 ** min(state.outages, 16), _LONGEST_OUTAGE_DELAY)
        return state.update_time + timedelta(seconds=delay)
    return None
