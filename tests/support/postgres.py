"""A throwaway PostgreSQL cluster on a loopback port, from the installed binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg


def find_binaries():
    installed = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda it: int(it.parts[-3])
    )
    found = installed[-1] if installed else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, binaries):
        self._binaries = binaries
        self._numbers = count()
        self._folder = Path(tempfile.mkdtemp(prefix="nextspeaker-pg-"))
        self._data = self._folder / "data"
        self._as_owner = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "postgres")
            self._as_owner = ["runuser", "-u", "postgres", "--"]
        self._port = free_port()
        self.run("initdb", self._data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def run(self, program, *args, **options):
        command = [*self._as_owner, self._binaries / program, *args]
        return subprocess.run(
            command, cwd=self._folder, check=True, capture_output=True, **options
        ).stdout

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k ''"
        self.run("pg_ctl", "start", "-D", self._data, "-l", self._folder / "log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-D", self._data, "-m", "immediate")

    def ensure_running(self):
        if not (self._data / "postmaster.pid").exists():
            self.start()

    def close(self):
        self.ensure_running()
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self._port}/{database}"
