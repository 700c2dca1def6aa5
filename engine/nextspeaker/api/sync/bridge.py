"""One Engine or Client on the loop's thread, from when it opens until it is closed."""

import asyncio
import atexit
import threading
from collections.abc import AsyncGenerator, Generator
from contextlib import AbstractAsyncContextManager
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from nextspeaker.api.sync.loop_thread import LoopThread, Work
from nextspeaker.base.background import cancel_all
from nextspeaker.errors import RefusedError, UnavailableError

_Result = TypeVar("_Result")
_Item = TypeVar("_Item")

_EXIT_SECONDS = 5
_open: set["Bridge"] = set()


class Bridge:
    """Its plain methods are for any thread, and its async ones run on the loop's.

    Errors call it `name`, and have `reason` once it is closed.
    """

    def __init__(
        self, target: AbstractAsyncContextManager[Any], thread: LoopThread, name: str, reason: str
    ) -> None:
        self.target = target
        self._thread = thread
        self._name = name
        self._closed_reason = reason
        self._calls: set[asyncio.Task[Any]] = set()
        self._closing: asyncio.Task[None] | None = None
        self._closed = threading.Event()
        self._is_exiting = False

    def open(self) -> None:
        if _bridges(inherited=True):
            # Its threads may have held any lock at that moment, and none would ever be released.
            # SQLite would also believe that it has the parent's file locks, and lose commits.
            message = (
                f"a {self._name} cannot work in a process that was forked while another was open; "
                "close that one before the fork, or start workers with `spawn`"
            )
            raise RefusedError(message, "FORKED")
        try:
            _open.add(self)
            self.call(self.target.__aenter__)
        except BaseException:
            self.close_soon()  # an interrupt may have come just too late to stop it from opening
            raise

    def check(self) -> None:
        """Raises unless the calling thread can make a call and wait for it."""
        if self._thread.is_inherited:
            message = (
                f"this {self._name} was opened before the process forked, and its thread stayed "
                "behind; open one in each worker instead, after the fork"
            )
            raise RefusedError(message, "FORKED")
        self._check_thread()
        if self._closed.is_set():
            raise self._closed_error()

    def call(self, work: Work[_Result]) -> _Result:
        try:
            self.check()
            return self._thread.wait_for(partial(self._until_closed, work))
        except UnavailableError:
            if self._is_exiting and threading.current_thread().daemon:
                raise SystemExit from None  # which ends the thread without printing a traceback
            raise

    def iterate(self, items: AsyncGenerator[_Item, None]) -> Generator[_Item, None, None]:
        """Nothing is read ahead, so a slow reader costs what it does with `async for`."""
        in_use = asyncio.Lock()  # a read that was interrupted may still be winding down

        async def read() -> _Item | None:
            async with in_use:
                return await anext(items, None)

        async def close() -> None:
            async with in_use:
                await items.aclose()

        try:
            while (item := self.call(read)) is not None:
                yield item
        finally:
            self._thread.start(close)

    def close(self, how: Work[object] | None = None) -> None:
        """In a forked process it does nothing, since what is open is the parent's."""
        if not (self._closed.is_set() or self._thread.is_inherited):
            self._check_thread()
            self._thread.wait_for(partial(self._close_once, how))

    def close_soon(self) -> None:
        self._thread.start(self._close_once)

    async def _until_closed(self, work: Work[_Result]) -> _Result:
        if self._closed.is_set():
            raise self._closed_error()
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        try:
            return await work()
        except asyncio.CancelledError:
            if self._closing:
                raise self._closed_error() from None
            raise
        finally:
            self._calls.remove(task)

    async def _close_once(self, how: Work[object] | None = None) -> None:
        self._closing = self._closing or asyncio.create_task(self._close(how))
        await asyncio.shield(self._closing)  # an interrupt must not leave it half closed

    async def _close(self, how: Work[object] | None) -> None:
        """Calls are taken until the target has closed: a turn that has grace may make some."""
        try:
            await (how() if how else self.target.__aexit__(None, None, None))
        finally:
            self._closed.set()
            _open.discard(self)
            await cancel_all(*self._calls)

    def _check_thread(self) -> None:
        if self._thread.is_current:
            message = (
                f"a {self._name} cannot be called from an async speaker or tool, which runs on the "
                "loop that it would wait for; write that function with `def`, or make the call "
                "through `asyncio.to_thread`"
            )
            raise RefusedError(message, "WOULD_DEADLOCK")

    def _closed_error(self) -> UnavailableError:
        return UnavailableError(f"this {self._name} has been closed", self._closed_reason)


def _bridges(*, inherited: bool) -> list[Bridge]:
    return [it for it in _open.copy() if it._thread.is_inherited == inherited]


@atexit.register
def _close_all() -> None:
    """All that was stored is safe already, so a store or a speaker that hangs is left behind."""
    ours = _bridges(inherited=False)
    for bridge in ours:
        bridge._is_exiting = True
        bridge.close_soon()
    deadline = monotonic() + _EXIT_SECONDS
    for bridge in ours:
        bridge._closed.wait(deadline - monotonic())
