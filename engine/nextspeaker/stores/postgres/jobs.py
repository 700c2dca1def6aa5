"""Running activations as Procrastinate's jobs.

Its queue, locks and heartbeats are used, but not its worker loop: that stops its heartbeat at the
first database error, and leaves a job's lock held if it cannot record the job's end.
What this and our SQL use beyond its public API is pinned in tests/engine/test_procrastinate.py.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from time import monotonic

from procrastinate import App, PsycopgConnector
from procrastinate.jobs import Status

from nextspeaker.authoring.config.schema import ReplicaConfig
from nextspeaker.base.background import cancel_all
from nextspeaker.errors import UnavailableError
from nextspeaker.stores.coordination import Driver, Ownership
from nextspeaker.stores.postgres.database import Database
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.snapshots import restore

_POLL_SECONDS = 1
_BEATS_PER_STALL = 5


class Jobs:
    def __init__(
        self,
        store: Store,
        database: Database,
        config: ReplicaConfig,
        ownership: Ownership,
        driver: Driver,
    ) -> None:
        self._store = store
        self._database = database
        self._config = config
        self._ownership = ownership
        self._driver = driver
        self._app = App(connector=PsycopgConnector())
        self._manager = self._app.job_manager
        self._running: dict[int, asyncio.Task[None]] = {}
        self._worker = 0
        self._last_beat = self._sweep_from = monotonic()
        self._fetching = asyncio.Lock()
        self.wake = asyncio.Event()
        self.draining = False

    async def start(self) -> None:
        await self._app.open_async(self._database.pool)
        await self._register()

    async def fetch(self) -> None:
        """Start every job that there is room for, then wait for a reason to look again."""
        self.wake.clear()
        while len(self._running) < self._config.max_running and not self.draining:
            async with self._fetching, self._database.failures():
                if (
                    job := await self._manager.fetch_job([self._ownership.owner], self._worker)
                ) is None:
                    break
                assert job.id
                self._running[job.id] = asyncio.create_task(self._run(job.id, int(job.lock or 0)))
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self.wake.wait()

    async def beat(self) -> None:
        async with self._database.failures():
            await self._manager.update_heartbeat(self._worker)
        await self._agree_with_database()
        stall, time = self._config.stall_timeout, monotonic()
        if time - self._last_beat > stall / 2:
            # Our own heartbeat is late, so the database may have been down. The other replicas get
            # time to beat before their jobs are taken.
            self._sweep_from = time + stall
        self._last_beat = time
        if time >= self._sweep_from:
            await self._database.rows("SELECT sweep(%s)", [timedelta(seconds=stall)])
        self.wake.set()
        await asyncio.sleep(stall / _BEATS_PER_STALL)

    async def close(self) -> None:
        """Hand back what is unfinished, so that nobody waits for it to stall."""
        await cancel_all(*self._running.values())
        with suppress(UnavailableError):
            await self._database.rows(
                """
                WITH jobs AS (DELETE FROM procrastinate_jobs WHERE worker_id = %s RETURNING lock)
                SELECT enqueue(key, 'servers') FROM conversations
                WHERE runnable AND key IN (SELECT lock::bigint FROM jobs)
                """,
                [self._worker],
            )
            async with self._database.failures():
                await self._manager.unregister_worker(self._worker)

    async def _register(self) -> None:
        async with self._database.failures():
            worker = await self._manager.register_worker()
        await self._database.rows(
            "INSERT INTO worker_queues VALUES (%s, %s)", (worker, self._ownership.owner)
        )
        self._worker = worker

    async def _run(self, job_id: int, key: int) -> None:
        """If this fails, `_agree_with_database` removes the job, and the sweep makes another."""
        try:
            with suppress(UnavailableError):
                sql = "SELECT state, deaths FROM conversations WHERE key = %s"
                for snapshot, deaths in await self._database.rows(sql, [key]):
                    if state := await restore(self._store, snapshot):
                        await self._driver.drive(state, deaths)
                if not self.draining:
                    await self._finish(job_id)
        finally:
            del self._running[job_id]
            self.wake.set()

    async def _finish(self, job_id: int) -> None:
        async with self._database.failures():
            await self._manager.finish_job_by_id_async(job_id, Status.SUCCEEDED, delete_job=True)

    async def _agree_with_database(self) -> None:
        """Stop what was taken from us while we stalled, and release what we no longer run."""
        async with self._fetching:
            running = dict(self._running)
            rows = await self._database.rows(
                "SELECT job.id FROM procrastinate_workers AS worker"
                " LEFT JOIN procrastinate_jobs AS job ON worker_id = worker.id"
                " WHERE worker.id = %s",
                [self._worker],
            )
        ours = {job_id for (job_id,) in rows if job_id}
        for job_id in running.keys() - ours:
            running[job_id].cancel()
        for job_id in () if self.draining else ours - running.keys():
            await self._finish(job_id)
        if not rows:
            await self._register()
