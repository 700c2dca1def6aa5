"""A thread that owns one connection, and runs whatever is queued in one transaction."""

import asyncio
import queue
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.errors import UnavailableError

_Result = TypeVar("_Result")


class _Job(NamedTuple):
    work: Callable[[sqlite3.Connection], Any]
    writes: bool
    future: asyncio.Future[Any]
    alone: bool = False


class Worker:
    """Sharing a commit among all who wait for one is what makes `synchronous=FULL` cheap."""

    def __init__(
        self, db: sqlite3.Connection, after_write: Callable[[], None] | None = None
    ) -> None:
        self._db = db
        self._after_write = after_write
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closed = False
        self.last_write_failed = False
        self._thread = threading.Thread(target=self._serve, name="nextspeaker-store", daemon=True)
        self._thread.start()

    def submit(
        self, work: Callable[[sqlite3.Connection], _Result], *, writes: bool = False
    ) -> asyncio.Future[_Result]:
        """The future resolves after the commit. If `work` raises, its own writes are undone."""
        return self._enqueue(_Job(work, writes, self._loop.create_future()))

    def submit_alone(
        self, work: Callable[[sqlite3.Connection], _Result]
    ) -> asyncio.Future[_Result]:
        """For what cannot be done in a transaction. It runs after all that was submitted before."""
        return self._enqueue(_Job(work, False, self._loop.create_future(), alone=True))

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._jobs.put(None)
            await asyncio.to_thread(self._thread.join)

    def _enqueue(self, job: _Job) -> asyncio.Future[Any]:
        if self._closed:
            raise UnavailableError("the store is closed", "STORE_CLOSED")
        self._jobs.put(job)
        return job.future

    def _serve(self) -> None:
        running = True
        while running:
            queued = [self._jobs.get()]
            while not self._jobs.empty():
                queued.append(self._jobs.get())
            running = queued[-1] is not None
            if jobs := [job for job in queued if job and not job.alone]:
                self._answer(jobs, self._transaction(jobs))
                if self._after_write and any(job.writes for job in jobs):
                    self._after_write()
            for job in queued:
                if job and job.alone:
                    self._answer([job], [self._run_alone(job)])
        self._db.close()

    def _answer(self, jobs: list[_Job], outcomes: list[Any]) -> None:
        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            self._loop.call_soon_threadsafe(_resolve, jobs, outcomes)

    def _run_alone(self, job: _Job) -> Any:
        try:
            return job.work(self._db)
        except (sqlite3.Error, OSError) as error:
            return _failed(error)
        except Exception as error:
            return error

    def _transaction(self, jobs: list[_Job]) -> list[Any]:
        writes = any(job.writes for job in jobs)
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                outcomes = [self._run(job) for job in jobs]
        except sqlite3.Error as error:
            self.last_write_failed |= writes
            return [_failed(error) for _ in jobs]
        self.last_write_failed &= not writes
        return outcomes

    def _run(self, job: _Job) -> Any:
        if job.writes:
            self._db.execute("SAVEPOINT job")
        try:
            outcome = job.work(self._db)
        except sqlite3.OperationalError:
            raise  # a full disk, say, which may have rolled back the whole transaction
        except Exception as error:
            outcome = error
            if job.writes:
                self._db.execute("ROLLBACK TO job")
        if job.writes:
            self._db.execute("RELEASE job")
        return outcome


class SharedReader:
    """A worker for reads that may be slow. They queue by tenant, and not in its one queue."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._slots = FairSlots(2)  # one is ready for when the other ends

    async def submit(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        async with self._slots:
            return await self._worker.submit(work)

    async def close(self) -> None:
        await self._worker.close()


def _failed(error: Exception) -> UnavailableError:
    return UnavailableError(f"the store failed: {error}", "STORE_FAILED")


def _resolve(jobs: list[_Job], outcomes: list[Any]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if job.future.cancelled():
            continue
        if isinstance(outcome, Exception):
            job.future.set_exception(outcome)
        else:
            job.future.set_result(outcome)
