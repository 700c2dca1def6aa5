"""What we rely on in Procrastinate beyond its public API: its tables, and two of its functions.

Our SQL enqueues a job in the transaction of its event, claims it, and sweeps up after dead workers.
"""

import hashlib

import pytest
from procrastinate import App, PsycopgConnector

from nextspeaker.stores import open_store
from nextspeaker.stores.postgres.database import queue_schema
from support.stores import on_postgres, query

pytestmark = on_postgres


@pytest.fixture
async def jobs(store):
    await (await open_store(store)).close()
    options = {"options": "-c search_path=nextspeaker"}
    async with App(connector=PsycopgConnector(conninfo=store, kwargs=options)).open_async() as app:
        yield app.job_manager


def test_its_schema_is_the_one_that_stores_already_have(store):
    """If it is not, existing stores need Procrastinate's migrations inside one of ours."""
    assert hashlib.sha256(queue_schema().encode()).hexdigest()[:12] == "c70ec4b400a6"


async def test_a_job_from_our_sql_is_fetched_from_its_queue_one_at_a_time_by_lock(jobs, store):
    query(store, "SELECT enqueue(7, 'mine'), enqueue(7, 'mine'), enqueue(8, 'theirs')")
    worker = await jobs.register_worker()
    job = await jobs.fetch_job(["mine"], worker)
    assert (job.lock, await jobs.fetch_job(["mine"], worker)) == ("7", None)
    sql = "SELECT status::text, lock, queue_name, worker_id FROM procrastinate_jobs ORDER BY id"
    assert query(store, sql) == [
        ("doing", "7", "mine", worker),
        ("todo", "7", "mine", None),
        ("todo", "8", "theirs", None),
    ]
    query(store, f"DELETE FROM procrastinate_jobs WHERE id = {job.id}")
    assert (await jobs.fetch_job(["mine"], worker)).lock == "7"


async def test_pruning_a_stalled_worker_leaves_its_job_doing_with_no_worker(jobs, store):
    query(store, "SELECT enqueue(7, 'mine')")
    stalled, alive = await jobs.register_worker(), await jobs.register_worker()
    await jobs.fetch_job(["mine"], stalled)
    query(store, "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 hour'")
    await jobs.update_heartbeat(alive)
    query(store, "SELECT procrastinate_prune_stalled_workers_v1(60)")
    assert query(store, "SELECT id FROM procrastinate_workers") == [(alive,)]
    assert query(store, "SELECT status::text, worker_id FROM procrastinate_jobs") == [
        ("doing", None)
    ]
