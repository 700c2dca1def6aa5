"""Threads for slow work, so that the event loop goes on serving everyone else."""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar
from weakref import WeakValueDictionary

from nextspeaker.base.askers import asker
from nextspeaker.base.effort import TooSlowError, hastily
from nextspeaker.base.lasting_executor import LastingExecutor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_THREADS = 4  # they share the GIL, so more would be no quicker, and would slow the loop
_SWITCH_SECONDS = 0.0005


class _QuickSwitching:
    """After each of its system calls, the loop waits for a busy thread to give up the GIL.

    By default that takes 5 ms, a dozen times a turn. So the wait is shorter while any job runs.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._usual = 0.0

    def run(self, job: Callable[[], _Result]) -> _Result:
        with self._lock:
            if not self._jobs:
                self._usual = sys.getswitchinterval()
                sys.setswitchinterval(min(self._usual, _SWITCH_SECONDS))
            self._jobs += 1
        try:
            return job()
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    sys.setswitchinterval(self._usual)


_quick_switching = _QuickSwitching()


class Workers:
    """A tenant has one of the threads at most, so its backlog delays only itself."""

    def __init__(self, name: str) -> None:
        self._threads = LastingExecutor(_THREADS, name)
        self._lines: WeakValueDictionary[tuple[object, str], asyncio.Lock] = WeakValueDictionary()

    async def run(
        self,
        work: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        loop = asyncio.get_running_loop()
        line = self._lines.setdefault((loop, asker.get().tenant), asyncio.Lock())

        def let_the_next_in(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(line.release)

        await line.acquire()
        job = self._threads.submit(lambda: _quick_switching.run(partial(work, *args, **kwargs)))
        # A thread cannot be stopped, so a caller who hangs up keeps their place until it ends.
        job.add_done_callback(let_the_next_in)
        return await asyncio.wrap_future(job)


# Apart, so that no turn or search waits for a graph to compile or for a book to be read.
TURNS, GRAPHS, DOCUMENTS, INDEX = map(Workers, ("turns", "graphs", "documents", "index"))


async def without_stalling(
    work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """At once if it proves quick, and otherwise from its start again, in a thread."""
    try:
        return hastily(work, *args, **kwargs)
    except TooSlowError:
        pass
    return await TURNS.run(work, *args, **kwargs)
