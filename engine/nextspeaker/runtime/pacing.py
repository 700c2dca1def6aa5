"""Keeping the event loop quick for quiet tenants, by spreading out the work of busy ones.

The loop has no priorities: a request takes some dozens of its rounds, and each round does all that
is ready. So watchers and calls go on one by one. While rounds are long all the same, or those fall
behind, the busiest tenant starts no step.
"""

import asyncio
import math
from collections import Counter
from functools import partial
from statistics import median
from time import monotonic, thread_time

from nextspeaker.base.background import cancel_all
from nextspeaker.base.beat import BEAT_SECONDS
from nextspeaker.base.fair_queues import FairQueue
from nextspeaker.runtime.turnstile import Turnstile

STEPS_ALWAYS_ALLOWED = 8
_SHARED_SECONDS = 600  # how long a tenant is looked after, from its last step
_SAMPLES, _SECONDS_APART = 5, 0.02
# In CPU time, so that other programs on the machine do not make a tenant look busy.
_LONG_ROUND_SECONDS = 0.001
_MOSTLY_IDLE = 0.25
# A call gets more than it needs, so that new calls are taken in faster than old ones are served.
_ROUNDS_FOR_A_WRITE, _ROUNDS_FOR_A_CALL = 2, 8
# A step's load comes only with its model's first words, so the limit is slow to rise near the top.
_FALL, _QUICK_RISE, _SLOW_RISE = 0.8, 1.1, 1.01


class Pacing:
    """It measures nothing unless there are several tenants, and one has many steps under way."""

    def __init__(self) -> None:
        self._under_way = Counter[str]()
        self._limit = math.inf  # for each tenant
        self._queue = FairQueue()
        self._turnstile = Turnstile()
        self._last_tenant: str | None = None
        self._shared_until = 0.0
        self._regulator: asyncio.Task[None] | None = None

    @property
    def is_shared(self) -> bool:
        return monotonic() < self._shared_until

    def wake(self, tenant: str, watcher: asyncio.Future[None]) -> None:
        if self.is_shared:
            self._turnstile.wake_in_turn(tenant, watcher, _ROUNDS_FOR_A_WRITE)
        else:
            watcher.set_result(None)

    async def begin_call(self, tenant: str) -> None:
        if self.is_shared:
            woken = asyncio.get_running_loop().create_future()
            self._turnstile.wake_in_turn(tenant, woken, _ROUNDS_FOR_A_CALL)
            await woken

    async def begin_step(self, tenant: str) -> None:
        if tenant != self._last_tenant:
            if self._last_tenant is not None:
                self._shared_until = monotonic() + _SHARED_SECONDS
            self._last_tenant = tenant
        if self._under_way[tenant] + 1 > self._limit:
            await self._queue.wait(tenant, partial(self.end_step, tenant))
            return
        self._under_way[tenant] += 1
        is_busy = self._under_way[tenant] > STEPS_ALWAYS_ALLOWED
        if is_busy and not self._regulator and self.is_shared:
            self._regulator = asyncio.create_task(self._regulate())

    def end_step(self, tenant: str) -> None:
        self._under_way[tenant] -= 1
        self._let_in(tenant)
        if not self._under_way[tenant]:
            del self._under_way[tenant]

    async def close(self) -> None:
        if self._regulator:
            await cancel_all(self._regulator)

    @property
    def _most_under_way(self) -> int:
        return max(self._under_way.values(), default=0)

    async def _regulate(self) -> None:
        while self.is_shared and self._most_under_way >= STEPS_ALWAYS_ALLOWED:
            round_seconds, share_of_core = await _load()
            if round_seconds > _LONG_ROUND_SECONDS or self._turnstile.longest_wait > BEAT_SECONDS:
                lower = min(self._limit, self._most_under_way * _FALL)
                self._set_limit(max(lower, STEPS_ALWAYS_ALLOWED))
            elif self._queue.tenants or share_of_core < _MOSTLY_IDLE:
                rise = _QUICK_RISE if share_of_core < _MOSTLY_IDLE else _SLOW_RISE
                self._set_limit(self._limit * rise)
        self._regulator = None
        self._set_limit(math.inf)

    def _set_limit(self, limit: float) -> None:
        self._limit = limit
        for tenant in list(self._queue.tenants):
            self._let_in(tenant)

    def _let_in(self, tenant: str) -> None:
        while tenant in self._queue.tenants and self._under_way[tenant] + 1 <= self._limit:
            self._under_way[tenant] += 1
            self._queue.let_in(tenant)


async def _load() -> tuple[float, float]:
    """The CPU time of a usual round of the loop, and the share of a core that the loop takes."""
    start, start_cpu, rounds = monotonic(), thread_time(), []
    for _ in range(_SAMPLES):
        await asyncio.sleep(_SECONDS_APART)
        before = thread_time()
        await asyncio.sleep(0)
        rounds.append(thread_time() - before)
    return median(rounds), (thread_time() - start_cpu) / (monotonic() - start)
