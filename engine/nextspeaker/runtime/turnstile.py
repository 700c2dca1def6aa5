"""Waking a tenant's watchers a few at a time, so that no round of the event loop grows long."""

import asyncio
from collections import deque
from time import monotonic

WAKES_A_ROUND = 2  # for each tenant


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
            sleeper.get_loop().call_soon(self._wake_some)
        self._lines.setdefault(tenant, deque()).append((sleeper, monotonic()))

    def _wake_some(self) -> None:
        for tenant, line in list(self._lines.items()):
            for _ in range(min(WAKES_A_ROUND, len(line))):
                if not (sleeper := line.popleft()[0]).cancelled():
                    sleeper.set_result(None)
            if not line:
                del self._lines[tenant]
        if self._lines:
            asyncio.get_running_loop().call_soon(self._wake_some)
