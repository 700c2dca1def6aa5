"""Threads for plain functions. One that hangs cannot be stopped, so their number is bounded."""

import asyncio
import contextvars
import threading
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

StartThread = Callable[[Callable[[], None]], None]

_HUNG_AFTER_SECONDS = 300  # for a function that has no timeout


class NoThreadError(Exception):
    """Every thread that a call could have is held by one that hangs."""


class _Share(NamedTuple):
    """The threads of one tenant, or with None of all, for one function, or with None for all."""

    tenant: str | None
    function_id: int | None

    @property
    def and_wider(self) -> tuple["_Share", ...]:
        tenant, function_id = self
        return self, _Share(tenant, None), _Share(None, function_id), _Share(None, None)


class Threads:
    """A tenant may take half of them, a function half, and one tenant's function a quarter.

    Each call has a thread of its own, and a daemon, since a pool's would keep the process alive.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._busy = Counter[_Share]()
        self._hung = Counter[_Share]()
        self._queues: dict[_Share, deque[asyncio.Future[None]]] = {}  # the next in turn first

    @asynccontextmanager
    async def reserved(
        self, tenant: str, function: object, seconds: float | None
    ) -> AsyncIterator[StartThread]:
        """Waits for room for one thread, which counts as hung once it has run for `seconds`."""
        share, loop = _Share(tenant, id(function)), asyncio.get_running_loop()
        await self._take(share)
        is_started = is_hung = False

        def on_overrun() -> None:
            nonlocal is_hung
            is_hung = True
            self._hung.update(share.and_wider)
            self._serve_queues()

        def on_return() -> None:
            overrun.cancel()
            if is_hung:
                self._hung -= Counter(share.and_wider)
            self._give_back(share)

        def run(work: Callable[[], None]) -> None:
            work()
            with suppress(RuntimeError):  # the loop has closed meanwhile
                loop.call_soon_threadsafe(on_return)

        def start(work: Callable[[], None]) -> None:
            nonlocal is_started
            context = contextvars.copy_context()
            threading.Thread(target=context.run, args=(run, work), daemon=True).start()
            is_started = True

        overrun = loop.call_later(seconds or _HUNG_AFTER_SECONDS, on_overrun)
        try:
            yield start
        finally:
            if not is_started:
                on_return()

    async def _take(self, share: _Share) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(share, deque()).append(turn)
        self._serve(share)
        try:
            await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self._give_back(share)
            raise

    def _give_back(self, share: _Share) -> None:
        self._busy -= Counter(share.and_wider)
        self._serve_queues()

    def _serve_queues(self) -> None:
        for share in list(self._queues):
            self._serve(share)

    def _serve(self, share: _Share) -> None:
        queue, hung = self._queues[share], self._full(share, self._hung)
        while queue and (hung or not self._full(share, self._busy)):
            if (turn := queue.popleft()).cancelled():
                continue
            if hung:
                turn.set_exception(self._refusal(hung))
            else:
                self._busy.update(share.and_wider)
                self._queues[share] = self._queues.pop(share)  # to the back, so others get a turn
                turn.set_result(None)
        if not queue:
            del self._queues[share]

    def _full(self, share: _Share, counts: Counter[_Share]) -> _Share | None:
        return next((it for it in share.and_wider if counts[it] >= self._size_of(it)), None)

    def _size_of(self, share: _Share) -> int:
        halvings = sum(part is not None for part in share)
        return max(self._most >> halvings, 1)

    def _refusal(self, share: _Share) -> NoThreadError:
        whose = "calls" if share.function_id is None else "its earlier calls"
        return NoThreadError(
            f"no thread is free, since {whose} that have not returned hold {self._hung[share]};"
            f" max_threads is {self._most}"
        )
