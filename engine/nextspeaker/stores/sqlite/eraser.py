"""Removing what deleted rows leave in the store's files.

`secure_delete` overwrites a row where it lies, and every page that is freed. Two kinds of copy are
left: old pages in the write-ahead log, and bytes that now and then stay behind in a page when
SQLite moves a row. Emptying the log removes the first. Only a rebuild removes the second.
"""

import asyncio
from contextlib import suppress
from sqlite3 import Connection

from nextspeaker.base.background import cancel_all
from nextspeaker.base.log import logger
from nextspeaker.errors import UnavailableError
from nextspeaker.stores.sqlite.worker import Worker
from nextspeaker.stores.sqlite.write_ahead_log import WriteAheadLog

_GATHER_SECONDS = 1  # deletes that nobody waits for, such as retention's, share one erasure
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

    def schedule(self) -> None:
        """Call it after each delete."""
        if self._log:
            self._deletes += 1
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._catch_up(self._log))

    async def erase(self) -> None:
        if not await self._caught_up(_PATIENCE_SECONDS):
            message = f"it is deleted, but its text is not yet erased: {self._obstacle}"
            raise UnavailableError(message, "NOT_YET_ERASED")

    async def close(self) -> None:
        if self._log and not await self._caught_up(_CLOSING_SECONDS):
            logger().warning("deleted text may be left in the store", cause=self._obstacle)
        self._log = None
        if self._task:
            await cancel_all(self._task)

    async def _caught_up(self, patience: float) -> bool:
        if self._erased < (deletes := self._deletes):
            self._awaited.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(patience), self._progress:
                    await self._progress.wait_for(lambda: self._erased >= deletes)
        return self._erased >= deletes

    async def _catch_up(self, log: WriteAheadLog) -> None:
        while self._erased < self._deletes:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._awaited.wait(), _GATHER_SECONDS)
            self._awaited.clear()
            deletes, self._obstacle = self._deletes, "the store is busy"
            try:
                # While a reader holds the log, each rebuild would add the whole file to it.
                await self._empty(log)
                if await self._writer.submit_alone(_rebuild_if_small):
                    await self._empty(log)
            except UnavailableError as error:  # a full disk, or another process has the lock
                self._obstacle = str(error)
                continue
            async with self._progress:
                self._erased = deletes
                self._progress.notify_all()

    async def _empty(self, log: WriteAheadLog) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not await self._writer.submit_alone(lambda _: log.empty()):
            self._obstacle = "another program is still using the store as it was before"
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _rebuild_if_small(db: Connection) -> bool:
    (used_bytes,) = db.execute(
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()
    if used_bytes > _LARGEST_REBUILT_BYTES:
        return False
    db.execute("VACUUM")
    return True
