"""Letting watchers and calls go on one at a time, with tenants in turn.

A busy grpc.aio takes in one finished operation for each round of the event loop, oldest first. If
work went on faster than that, every tenant's calls would wait in gRPC's queue behind it. So each
one that goes on is followed by enough rounds for its operations, and the others wait here.
"""

import asyncio
from collections import deque
from time import monotonic
from typing import NamedTuple


class _Sleeper(NamedTuple):
    woken: asyncio.Future[None]
    rounds: int
    since: float


class Turnstile:
    """It never idles the loop: with nothing else to do, the rounds simply follow each other."""

    def __init__(self) -> None:
        self._lines: dict[str, deque[_Sleeper]] = {}
        self._is_turning = False

    @property
    def longest_wait(self) -> float:
        """In seconds, among those who are still waiting."""
        return max((monotonic() - line[0].since for line in self._lines.values()), default=0)

    def wake_in_turn(self, tenant: str, woken: asyncio.Future[None], rounds: int) -> None:
        """Nobody else is woken for so many `rounds` after it."""
        self._lines.setdefault(tenant, deque()).append(_Sleeper(woken, rounds, monotonic()))
        if not self._is_turning:
            self._is_turning = True
            self._turn(0)

    def _turn(self, rounds_left: int) -> None:
        if not rounds_left and self._lines:
            rounds_left = self._wake_next()
        self._is_turning = rounds_left > 0
        if self._is_turning:
            asyncio.get_running_loop().call_soon(self._turn, rounds_left - 1)

    def _wake_next(self) -> int:
        line = self._lines.pop(tenant := next(iter(self._lines)))
        if not (sleeper := line.popleft()).woken.cancelled():
            sleeper.woken.set_result(None)
        if line:
            self._lines[tenant] = line
        return sleeper.rounds
