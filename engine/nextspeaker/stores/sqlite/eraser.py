"""Removing what deleted rows leave in the store's files.

`secure_delete` overwrites a row where it lies, and every page that is freed. Three kinds of copy
are left. Its words are in the index, until that is swept. Old pages are in the write-ahead log,
until that is emptied. And bytes now and then stay behind in a page when SQLite moves a row, which
only a rebuild removes.
"""

import asyncio
import time
from contextlib import suppress
from sqlite3 import Connection

from nextspeaker.base.background import cancel_all, wait_at_most
from nextspeaker.base.log import logger
from nextspeaker.errors import UnavailableError
from nextspeaker.stores.sqlite.index_statements import sweep
from nextspeaker.stores.sqlite.worker import Worker
from nextspeaker.stores.sqlite.write_ahead_log import WriteAheadLog

_GATHER_SECONDS = 1  # deletes that nobody waits for, such as retention's, share one erasure
_REST_FACTOR = 20  # and those erasures hold up writes for a twentieth of the time at most
_PATIENCE_SECONDS = 10
_CLOSING_SECONDS = 2
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.25
_LARGEST_REBUILT_BYTES = 32 * 2**20  # nothing can be written during a rebuild


class Eraser:
    """It waits for readers off the writer's thread, so other writes go on meanwhile."""

    def __init__(self, writer: Worker, log: WriteAheadLog | None) -> None:
        """A store in memory has no log, and nothing to erase."""
        self._writer = writer
        self._log = log
        self._deletes = self._erased = 0
        self._progress = asyncio.Condition()
        self._awaited = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._obstacle = ""
        self._last_thorough = 0  # the count of deletes at which a rebuild was last asked for
        self._is_rewriting = self._has_failed = False
        self._rewriting_seconds = 0.0

    def schedule(self) -> None:
        """Call it after each delete."""
        if self._log:
            self._deletes += 1
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._catch_up(self._log))

    async def erase(self, *, thoroughly: bool) -> None:
        """Patience is for others' locks. Its own work takes as long as the store is large."""
        if thoroughly:
            self.schedule()
            self._last_thorough = self._deletes
        deletes = self._deletes
        while True:
            was_rewriting = self._is_rewriting
            if await self._caught_up(deletes, _PATIENCE_SECONDS):
                return
            if not (was_rewriting or self._is_rewriting) or self._has_failed:
                message = f"it is deleted, but its text is not yet erased: {self._obstacle}"
                raise UnavailableError(message, "NOT_YET_ERASED")

    async def close(self) -> None:
        if self._log and not await self._caught_up(self._deletes, _CLOSING_SECONDS):
            logger().warning("deleted text may be left in the store", cause=self._obstacle)
        self._log = None
        if self._task:
            await cancel_all(self._task)

    async def _caught_up(self, deletes: int, patience: float) -> bool:
        if self._erased < deletes:
            self._awaited.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(patience), self._progress:
                    await self._progress.wait_for(lambda: self._erased >= deletes)
        return self._erased >= deletes

    async def _catch_up(self, log: WriteAheadLog) -> None:
        while self._erased < self._deletes:
            rest = max(_GATHER_SECONDS, _REST_FACTOR * self._rewriting_seconds)
            await wait_at_most(rest, self._awaited)
            self._awaited.clear()
            deletes, self._obstacle = self._deletes, "the store is busy"
            try:
                # While a reader holds the log, each rebuild would add the whole file to it.
                await self._empty(log)
                await self._rewrite(whatever_the_size=self._last_thorough > self._erased)
                await self._empty(log)
            except UnavailableError as error:  # a full disk, or another process has the lock
                self._obstacle, self._has_failed = str(error), True
                continue
            async with self._progress:
                self._erased, self._has_failed = deletes, False
                self._progress.notify_all()

    async def _rewrite(self, *, whatever_the_size: bool) -> None:
        self._is_rewriting, started = True, time.monotonic()
        try:
            await self._writer.submit(lambda db: sweep(db, whatever_the_size), writes=True)
            await self._writer.submit_alone(lambda db: _rebuild(db, whatever_the_size))
        finally:
            self._is_rewriting = False
        self._rewriting_seconds = time.monotonic() - started

    async def _empty(self, log: WriteAheadLog) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not await self._writer.submit_alone(lambda _: log.empty()):
            self._obstacle = "another program is still using the store as it was before"
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _rebuild(db: Connection, whatever_the_size: bool) -> None:
    (used_bytes,) = db.execute(
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()
    if whatever_the_size or used_bytes <= _LARGEST_REBUILT_BYTES:
        db.execute("VACUUM")
