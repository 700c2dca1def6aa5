"""Record a release: `PYTHONPATH=tests python tests/release/record.py`.

It runs the code in source.tar.gz, which is `git archive COMMIT engine protos/nextspeaker_protos
services examples`. Run it once for each release, and never write its files again.
"""

import asyncio
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from nextspeaker import Engine, Graph
from support import every_state, surface
from support.contents import contents
from support.model_server import ModelServer
from support.postgres import Cluster, find_binaries
from support.releases import GRAPHS, RECORDED, unpack_release
from support.stores import is_postgres, query


def save_json(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False)
    (RECORDED / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def save_bytes(name, data):
    (RECORDED / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


async def record_store(store, cluster):
    kind = "postgres" if is_postgres(store) else "sqlite"
    async with ModelServer() as model:
        os.environ.update(OPENAI_BASE_URL=model.url, NEXTSPEAKER_MODEL="mock")
        await every_state.fill(store, model, GRAPHS)
        query(store, "UPDATE graph_versions SET folder = '/srv/desk' WHERE folder <> ''")
        async with Engine(store, drive=False) as engine:
            known = {it: await contents(engine.for_tenant(it)) for it in ("default", "acme")}
        if is_postgres(store):
            save_bytes(kind, cluster.run("pg_dump", "--schema=nextspeaker", "--format=tar", store))
        else:
            query(store, "VACUUM")
            save_bytes(kind, Path(store).read_bytes())
        carried_on = await every_state.carry_on(store, model, GRAPHS)
    save_bytes(f"{kind}.json", json.dumps({"contents": known, **carried_on}).encode())


def record(scratch):
    save_json("python", surface.python_surface())
    save_json("commands", surface.command_surface())
    save_json("graph_keys", surface.graph_keys())
    graphs = {path.stem: Graph.load(path) for path in sorted(GRAPHS.glob("*.yaml"))}
    save_json(
        "definitions",
        {
            name: {"version": graph.version, "definition": graph.definition.decode()}
            for name, graph in graphs.items()
        },
    )
    cluster = Cluster(find_binaries())
    try:
        for store in (str(scratch / "store.db"), cluster.new_database()):
            asyncio.run(record_store(store, cluster))
    finally:
        cluster.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:] == ["--unpacked"]:
            record(Path(folder))
        else:
            environment = {**os.environ, "PYTHONPATH": unpack_release(folder)}
            subprocess.run([sys.executable, __file__, "--unpacked"], env=environment, check=True)
