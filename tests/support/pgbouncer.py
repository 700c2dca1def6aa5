"""A throwaway PgBouncer on a loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from support.conversations import until
from support.postgres import free_port
from support.processes import missing


@asynccontextmanager
async def pgbouncer(url, **settings):
    """Gives the URL of the same database, through the pooler."""
    if not (program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
        missing("PgBouncer")
    server, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="nextspeaker-pgbouncer-") as folder:
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={server.port} user=postgres",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = any",
            *(f"{key} = {value}" for key, value in settings.items()),
        ]
        (config := Path(folder, "pgbouncer.ini")).write_text("\n".join(lines) + "\n")
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen([program, "--quiet", config], user=user) as process:  # noqa: ASYNC220
            try:
                await until(lambda: process.poll() is not None or _accepts(port))
                assert process.poll() is None
                yield f"postgresql://postgres@127.0.0.1:{port}{server.path}"
            finally:
                process.kill()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
