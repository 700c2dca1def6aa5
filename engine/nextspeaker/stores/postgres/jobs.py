"""Running activations as Procrastinate's jobs.

Its queue, locks and heartbeats are used, but not its worker loop: that stops its heartbeat at the
first database error, and leaves a job's lock held if it cannot record the job's end. Nor is its way
of picking a job, which knows nothing of tenants.
What this and our SQL use beyond its public API is pinned in tests/engine/test_procrastinate.py.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial
from time import monotonic

from procrastinate import App, PsycopgConnector
from procrastinate.jobs import Status

from nextspeaker.authoring.config.schema import ReplicaConfig
from nextspeaker.base.background import cancel_all, wait_at_most
from nextspeaker.errors import UnavailableError
from nextspeaker.stores.coordination import Driver, Ownership
from nextspeaker.stores.postgres.database import Database
from nextspeaker.stores.postgres.shares import Shares
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.snapshots import restore

_POLL_SECONDS = 1
_BEATS_PER_STALL = 5
_TENANTS_IN_A_LOOK = 32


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
        self._shares = Shares(config.max_running)
        self._last_tenant = ""  # in the ring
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
        while not self.draining and await self._start_next():
            pass
        await wait_at_most(_POLL_SECONDS, self.wake)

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

    async def _start_next(self) -> bool:
        """While there is room for all, tenants go round a ring. Otherwise, shares decide."""
        shares = self._shares
        if shares.waiting or not shares.has_room:
            [(waiting,)] = await self._database.rows(
                "SELECT waiting_tenants(%s, %s, %s)",
                (self._ownership.owner, self._last_tenant, _TENANTS_IN_A_LOOK),
            )
            shares.waiting = waiting
            if len(waiting) == _TENANTS_IN_A_LOOK:
                self._last_tenant = waiting[-1]  # the next look is at others
            if (tenant := shares.next_to_start()) is not None and await self._claim(tenant):
                return True
        return shares.has_room and await self._claim(None)

    async def _claim(self, wanted: str | None) -> bool:
        async with self._fetching:
            claimed = await self._database.rows(
                "SELECT * FROM claim_job(%s, %s, %s, %s)",
                (self._ownership.owner, self._worker, self._last_tenant, wanted),
            )
            for job_id, key, tenant in claimed:
                self._last_tenant = tenant
                self._shares.take(tenant)
                task = self._running[job_id] = asyncio.create_task(self._run(job_id, key, tenant))
                task.add_done_callback(partial(self._ended, job_id, tenant))
        return bool(claimed)

    async def _run(self, job_id: int, key: int, tenant: str) -> None:
        """If this fails, `_agree_with_database` removes the job, and the sweep makes another."""
        gave_way = False

        def must_give_way() -> bool:
            nonlocal gave_way
            return (gave_way := self._shares.must_give_way(tenant))

        with suppress(UnavailableError):
            sql = "SELECT state, deaths FROM conversations WHERE key = %s"
            for snapshot, deaths in await self._database.rows(sql, [key]):
                if state := await restore(self._store, snapshot):
                    await self._driver.drive(state, deaths, must_give_way)
            if not self.draining:
                await (self._queue_again(job_id) if gave_way else self._finish(job_id))

    def _ended(self, job_id: int, tenant: str, _: asyncio.Task[None]) -> None:
        del self._running[job_id]
        self._shares.give_back(tenant)
        self.wake.set()

    async def _queue_again(self, job_id: int) -> None:
        await self._database.rows(
            "WITH job AS (DELETE FROM procrastinate_jobs WHERE id = %s RETURNING lock, queue_name)"
            " SELECT enqueue(lock::bigint, queue_name) FROM job",
            [job_id],
        )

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
