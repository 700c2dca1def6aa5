"""Threads for slow work, so that the event loop goes on serving everyone else."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from typing import ParamSpec, TypeVar
from weakref import WeakValueDictionary

from nextspeaker.base.effort import TooSlowError, hastily

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_THREADS = 4  # they share the GIL, so more would be no quicker, and would slow the loop

_tenant = ContextVar("tenant", default="")


def work_for(tenant: str) -> None:
    """From now on, this task's slow work waits in that tenant's line."""
    _tenant.set(tenant)


class Workers:
    """A tenant has one of the threads at most, so its backlog delays only itself."""

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, name)
        self._lines: WeakValueDictionary[tuple[object, str], asyncio.Lock] = WeakValueDictionary()

    async def run(
        self,
        work: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        loop = asyncio.get_running_loop()
        line = self._lines.setdefault((loop, _tenant.get()), asyncio.Lock())

        def let_the_next_in(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(line.release)

        await line.acquire()
        job = self._threads.submit(work, *args, **kwargs)
        # A thread cannot be stopped, so a caller who hangs up keeps their place until it ends.
        job.add_done_callback(let_the_next_in)
        return await asyncio.wrap_future(job)


# Apart, so that no turn waits for a graph to compile or for a book to be read.
TURNS, GRAPHS, DOCUMENTS = Workers("turns"), Workers("graphs"), Workers("documents")


async def without_stalling(
    work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """At once if it proves quick, and otherwise from its start again, in a thread."""
    try:
        return hastily(work, *args, **kwargs)
    except TooSlowError:
        pass
    return await TURNS.run(work, *args, **kwargs)
