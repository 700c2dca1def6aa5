"""Queues in which tenants take turns, so that one with much to do keeps no other waiting."""

import asyncio
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection

from nextspeaker.base.askers import asker


class FairQueue:
    """Tasks that wait: in order within a tenant, and the tenants in a ring."""

    def __init__(self) -> None:
        self._lines: dict[str, OrderedDict[asyncio.Future[bool], None]] = {}

    @property
    def tenants(self) -> Collection[str]:
        """Those that wait. The first is next."""
        return self._lines.keys()

    async def wait(self, tenant: str, if_unused: Callable[[], None] | None = None) -> bool:
        """False if it is turned away. `if_unused` is for a task cancelled just as it is let in."""
        place: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._lines.setdefault(tenant, OrderedDict())[place] = None
        try:
            return await asyncio.shield(place)
        except asyncio.CancelledError:
            if not place.done():
                del self._lines[tenant][place]
                if not self._lines[tenant]:
                    del self._lines[tenant]
            elif place.result() and if_unused:
                if_unused()
            raise

    def let_in(self, tenant: str) -> None:
        """Its first task. The tenant then goes to the back."""
        line = self._lines.pop(tenant)
        line.popitem(last=False)[0].set_result(True)
        if line:
            self._lines[tenant] = line

    def turn_all_away(self) -> None:
        while self._lines:
            for place in self._lines.popitem()[1]:
                place.set_result(False)


class FairSlots:
    """A semaphore. A slot that comes free goes to the waiting tenant that holds the fewest."""

    def __init__(self, count: int | None) -> None:
        """None is no limit."""
        self._free = count or sys.maxsize
        self._held = Counter[str]()
        self._queue = FairQueue()

    async def __aenter__(self) -> None:
        tenant = asker.get().tenant
        if self._free:
            self._take(tenant)
        else:
            await self._queue.wait(tenant, self.release)

    async def __aexit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        self._free += 1
        self._held[tenant := asker.get().tenant] -= 1
        if not self._held[tenant]:
            del self._held[tenant]
        if waiting := self._queue.tenants:
            self._take(tenant := min(waiting, key=self._held.__getitem__))
            self._queue.let_in(tenant)

    def _take(self, tenant: str) -> None:
        self._free -= 1
        self._held[tenant] += 1
