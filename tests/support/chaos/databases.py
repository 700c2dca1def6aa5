"""The stores that a round runs on. Each method but `url` blocks."""

import time

import psycopg

from support.postgres import Cluster, find_binaries
from support.stores import query


class SqliteFile:
    replicas, ports = 1, ()

    def __init__(self, folder):
        self._path = folder / "store.db"

    def url(self, ports):
        return str(self._path)

    def log_bytes(self):
        return self._path.with_name("store.db-wal").stat().st_size

    def contents(self):
        return b"".join(it.read_bytes() for it in self._path.parent.glob("store.db*"))

    def close(self):
        pass


class PostgresPair:
    """A primary, which confirms no commit until its standby has it."""

    replicas = 2

    def __init__(self, folder):
        self._folder = folder
        self._primary = Cluster(find_binaries())
        self._standby = Cluster(find_binaries(), self._primary)
        self.ports = self._primary.port, self._standby.port
        for cluster in (self._primary, self._standby):
            query(cluster.url("postgres"), "ALTER SYSTEM SET synchronous_standby_names = '*'")
            # Or a standby waits five seconds before it looks for a restarted primary.
            query(cluster.url("postgres"), "ALTER SYSTEM SET wal_retrieve_retry_interval = 50")
            query(cluster.url("postgres"), "SELECT pg_reload_conf()")
        self._wait_for_standby()

    def url(self, ports):
        return f"postgresql://postgres@{','.join(f'127.0.0.1:{it}' for it in ports)}/postgres"

    def crash_and_restart(self):
        self._primary.crash()
        self._primary.start()
        self._wait_for_standby()

    def fail_over(self):
        self._primary.crash()
        self._standby.promote()
        self._primary, self._standby = self._standby, self._primary
        self._standby.follow(self._primary)
        self._wait_for_standby()

    def contents(self):
        return self._primary.run("pg_dump", self._primary.url("postgres"))

    def close(self):
        """It leaves a dump and the logs in the round's folder."""
        try:
            self._primary.ensure_running()
            (self._folder / "store.sql").write_bytes(self.contents())
        finally:
            for cluster in (self._standby, self._primary):
                (self._folder / f"postgres-{cluster.port}.log").write_bytes(cluster.log())
                cluster.close()

    def _wait_for_standby(self):
        sql = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
        deadline = time.monotonic() + 60
        with psycopg.connect(self._primary.url("postgres"), autocommit=True) as connection:
            while not connection.execute(sql).fetchall():
                assert time.monotonic() < deadline, "the standby does not follow"
                time.sleep(0.02)


DATABASES = {"sqlite": SqliteFile, "postgres": PostgresPair}
