"""A throwaway PostgreSQL cluster on a loopback port, from the installed binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

# Not in the project's folder, which the user that runs PostgreSQL may be unable to enter.
DEFAULT_PGVECTOR_PREFIX = Path(tempfile.gettempdir()) / "nextspeaker-pgvector"


def find_binaries():
    installed = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda it: int(it.parts[-3])
    )
    found = installed[-1] if installed else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def find_binaries_with_pgvector():
    """From conda-forge, as .ci/run installs them."""
    binaries = Path(os.environ.get("PGVECTOR_PREFIX", DEFAULT_PGVECTOR_PREFIX)) / "bin"
    return binaries if (binaries / "initdb").exists() else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, binaries, primary=None, *, fsync=False):
        """With a `primary`, it is a standby of that cluster.

        Only a benchmark needs `fsync`: killing a process loses nothing that it has written. With
        it, a start after a crash first syncs every test's database, which can take minutes.
        """
        self._settings = "" if fsync else "-c fsync=off -c max_wal_size=128MB"
        self._binaries = binaries
        self._numbers = count()
        self._folder = Path(tempfile.mkdtemp(prefix="nextspeaker-pg-"))
        self._data = self._folder / "data"
        self._as_owner = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "postgres")
            self._as_owner = ["runuser", "-u", "postgres", "--"]
        self.port = free_port()
        if primary:
            self.follow(primary)
        else:
            self.run(
                "initdb", self._data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"
            )
            self.start()

    def follow(self, primary):
        """Start as a streaming standby, from a fresh copy. It must not be running."""
        shutil.rmtree(self._data, ignore_errors=True)
        source = primary.url("postgres")
        self.run("pg_basebackup", "-d", source, "-D", self._data, "-R", "-c", "fast", "--no-sync")
        self.start()

    def stop(self):
        """Its standbys are sent everything first."""
        self.run("pg_ctl", "stop", "-D", self._data, "-m", "fast")

    def promote(self):
        self.run("pg_ctl", "promote", "-D", self._data)

    def run(self, program, *args, **options):
        command = [*self._as_owner, self._binaries / program, *args]
        return subprocess.run(
            command, cwd=self._folder, check=True, capture_output=True, **options
        ).stdout

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' {self._settings}"
        self.run("pg_ctl", "start", "-D", self._data, "-l", self._folder / "log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-D", self._data, "-m", "immediate")

    def log(self):
        return (self._folder / "log").read_bytes()

    def ensure_running(self):
        if not (self._data / "postmaster.pid").exists():
            self.start()

    def close(self):
        self.ensure_running()
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"
