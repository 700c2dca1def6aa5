"""What was recorded from the last release, and that release's own code."""

import asyncio
import gzip
import json
import os
import sys
import tarfile
from asyncio.subprocess import PIPE
from pathlib import Path

from support.stores import is_postgres

TESTS = Path(__file__).parents[1]
RECORDED = TESTS / "release" / "0.1.0"
GRAPHS = TESTS / "release" / "graphs"


def recorded_json(name):
    return json.loads((RECORDED / f"{name}.json").read_text(encoding="utf-8"))


def recorded_bytes(store, suffix=""):
    """A file that was recorded from the same kind of store."""
    kind = "postgres" if is_postgres(store) else "sqlite"
    return gzip.decompress((RECORDED / f"{kind}{suffix}.gz").read_bytes())


def restore(request, store, data):
    """Fill an empty store from a SQLite file's bytes, or from a PostgreSQL dump."""
    if is_postgres(store):
        cluster = request.getfixturevalue("cluster")
        cluster.run("pg_restore", "--no-owner", "--dbname", store, input=data)
    else:
        Path(store).write_bytes(data)


def unpack_release(folder):
    """Gives the PYTHONPATH under which `nextspeaker` is the release, and not this checkout."""
    with tarfile.open(RECORDED / "source.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    packages = [Path(folder, name) for name in ("engine", "protos", "services")]
    return os.pathsep.join(map(str, [*packages, TESTS]))


async def start_release(python_path, *args):
    """Python, with these arguments, running the release's code."""
    return await asyncio.create_subprocess_exec(
        *(sys.executable, *map(str, args)),
        env={**os.environ, "PYTHONPATH": python_path},
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )


def as_far_as(found, known):
    """`found`, without the fields that later versions have added."""
    if isinstance(known, dict) and isinstance(found, dict):
        return {key: as_far_as(found[key], value) for key, value in known.items() if key in found}
    if isinstance(known, list) and isinstance(found, list) and len(found) == len(known):
        return [as_far_as(*pair) for pair in zip(found, known, strict=True)]
    return found
