"""An event loop on a thread of its own, which other threads hand work to."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from nextspeaker.base.lasting_executor import LastingExecutor

_Result = TypeVar("_Result")
Work = Callable[[], Coroutine[Any, Any, _Result]]
NewLoop = Callable[[], asyncio.AbstractEventLoop]

_LOOK_UP_SECONDS = 0.1
_shared: dict[tuple[int, NewLoop], "LoopThread"] = {}


class LoopThread:
    def __init__(self, new_loop: NewLoop) -> None:
        self._loop = new_loop()
        self._loop.set_default_executor(LastingExecutor(thread_name_prefix="nextspeaker-worker"))
        self._thread = threading.Thread(target=self._serve, name="nextspeaker-loop", daemon=True)
        self._tasks: set[asyncio.Task[Any]] = set()  # a loop holds its tasks only weakly
        self._pid = os.getpid()

    @classmethod
    def shared(cls, new_loop: NewLoop) -> "LoopThread":
        """The process's one loop of that kind, which is never closed.

        grpc.aio wakes every loop that has used it for each event, and fails on one that is closed.
        """
        if (key := (os.getpid(), new_loop)) not in _shared:
            if _shared.setdefault(key, made := cls(new_loop)) is made:
                made._thread.start()
            else:  # another thread came first
                made._loop.close()
        return _shared[key]

    @property
    def is_inherited(self) -> bool:
        """Whether it is a parent process's. No thread survives a fork."""
        return self._pid != os.getpid()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def start(self, work: Work[object]) -> None:
        """It takes no lock and does not wait, so the garbage collector may call it anywhere."""
        if not self.is_inherited:
            self._loop.call_soon_threadsafe(self._task_for, work)

    def wait_for(self, work: Work[_Result]) -> _Result:
        """Runs it with the caller's context variables, and cancels it if the wait is broken off."""
        task: asyncio.Task[_Result] | None = None
        finished: SimpleQueue[asyncio.Task[_Result]] = SimpleQueue()

        def begin() -> None:
            nonlocal task
            task = self._task_for(work)
            task.add_done_callback(finished.put)

        def abandon() -> None:
            if task:
                task.cancel()
                # asyncio logs an error that nobody has asked for.
                task.add_done_callback(lambda it: it.cancelled() or it.exception())

        try:
            self._loop.call_soon_threadsafe(begin)
            done = _take(finished)
        except BaseException:
            self._loop.call_soon_threadsafe(abandon)
            raise
        return done.result()

    def _task_for(self, work: Work[_Result]) -> asyncio.Task[_Result]:
        self._tasks.add(task := self._loop.create_task(work()))
        task.add_done_callback(self._tasks.discard)
        return task

    def _serve(self) -> None:
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # asyncio lets any task end it with these
                self._loop.run_forever()


def _take(queue: SimpleQueue[_Result]) -> _Result:
    """On Windows, and in some shells, an interrupt does not wake the main thread from a wait."""
    is_main = threading.current_thread() is threading.main_thread()
    while True:
        with suppress(Empty):
            return queue.get(timeout=_LOOK_UP_SECONDS if is_main else None)
