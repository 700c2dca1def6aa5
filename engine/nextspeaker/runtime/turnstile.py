"""Waking watchers one at a time, with tenants in turn, so that no round of the loop grows long.

A busy grpc.aio takes in one finished operation for each round of the event loop, oldest first. If
watchers wrote faster than that, every tenant's calls would wait in gRPC's queue behind their
writes. So one is woken in every second round, and the others wait here.
"""

import asyncio
from collections import deque
from time import monotonic


class Turnstile:
    """It never idles the loop: with nothing else to do, the rounds simply follow each other."""

    def __init__(self) -> None:
        self._lines: dict[str, deque[tuple[asyncio.Future[None], float]]] = {}

    @property
    def longest_wait(self) -> float:
        """In seconds, among those who are still waiting."""
        return max((monotonic() - line[0][1] for line in self._lines.values()), default=0)

    def wake_in_turn(self, tenant: str, sleeper: asyncio.Future[None]) -> None:
        if not self._lines:
            sleeper.get_loop().call_soon(self._wake_next)
        self._lines.setdefault(tenant, deque()).append((sleeper, monotonic()))

    def _wake_next(self) -> None:
        line = self._lines.pop(tenant := next(iter(self._lines)))
        if not (sleeper := line.popleft()[0]).cancelled():
            sleeper.set_result(None)
        if line:
            self._lines[tenant] = line
        if self._lines:
            loop = asyncio.get_running_loop()
            loop.call_soon(loop.call_soon, self._wake_next)
