"""A lock that a conversation shares with its parents and children, within one process."""

import asyncio
from weakref import WeakValueDictionary

from nextspeaker.conversation.child_ids import root_id
from nextspeaker.conversation.state import Address, State


class FamilyLocks:
    """A family has a lock only while someone holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()

    def of(self, state: State) -> asyncio.Lock:
        return self._locks.setdefault(_root_of(state), asyncio.Lock())

    async def wait_for_holder(self, state: State) -> None:
        if self._locks and (lock := self._locks.get(_root_of(state))):
            async with lock:
                pass


def _root_of(state: State) -> Address:
    return Address(state.tenant, root_id(state.id))
