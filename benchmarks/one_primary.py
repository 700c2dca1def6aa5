"""Where one PostgreSQL primary stops, in turns a second.

Replicas on the same machine would run out of CPU long before it did. So a real replica shows what a
turn costs the database in all, and pgbench then repeats a turn's commit as fast as it can.
"""

import asyncio
import os
import re
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psycopg
from rig import INDEXING_SECONDS, Mock, game_graph, scratch, serving

from support.postgres import Cluster, find_binaries

_CONVERSATIONS, _TURNS, _SECONDS = 64, 40, 10
_IN_OUR_SCHEMA = "-c search_path=nextspeaker"
# What the engine sends for a turn: the state, a message and a handoff, here copied from the log.
_ONE_TURN = """
SELECT append(jsonb_build_array(jsonb_build_object(
    'tenant', tenant, 'id', id, 'create_time', create_time, 'state', state,
    'head', last_seq, 'last_seq', last_seq + 2,
    'events', (
        SELECT jsonb_agg(jsonb_build_object(
            'seq', last_seq + seq - 1, 'time', now(), 'kind', kind, 'body', body,
            'speaker', speaker, 'author', '', 'role', 'ai'
        ))
        FROM events WHERE conversation = key AND seq IN (2, 3)
    )
)))
FROM conversations WHERE tenant = 'default' AND id = 'c' || :client_id;
"""


async def measure(mock: Mock) -> None:
    if (binaries := find_binaries()) is None:
        print("One primary: skipped, as PostgreSQL is not installed")
        return
    with closing(Cluster(binaries, fsync=True)) as cluster:
        url = cluster.new_database()
        async with serving(mock.url(), game_graph("game", _TURNS), store=url) as server:
            before = _cpu_ms(url)
            plays = (server.play("game", f"c{number}") for number in range(_CONVERSATIONS))
            turns = sum(await asyncio.gather(*plays))
            await asyncio.sleep(INDEXING_SECONDS)
            each = (_cpu_ms(url) - before) / turns
        print(f"The database's CPU a turn, with its jobs, notifications and index: {each:.2f} ms")
        for connections in (1, 8, 32, _CONVERSATIONS):
            rate = await asyncio.to_thread(_commits_a_second, binaries, url, connections)
            print(f"Turns committed a second, with {connections} connections: {rate:.0f}")


def _cpu_ms(url: str) -> float:
    """Of the postmaster and all of its children, living or dead."""
    with psycopg.connect(url) as connection:
        postmaster = _stat_of(Path(f"/proc/{connection.info.backend_pid}"))[1]
    ticks = sum(map(int, _stat_of(Path("/proc", postmaster))[11:15]))
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (fields := _stat_of(process))[1] == postmaster:
                ticks += sum(map(int, fields[11:13]))
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def _stat_of(process: Path) -> list[str]:
    """The fields after its name. Its parent is at 1, its CPU at 11, and its children's at 13."""
    return (process / "stat").read_text().rpartition(")")[2].split()


def _commits_a_second(binaries: Path, url: str, connections: int) -> float:
    def events() -> int:
        with psycopg.connect(url, options=_IN_OUR_SCHEMA) as connection:
            return int(connection.execute("SELECT count(*) FROM events").fetchall()[0][0])

    before = events()
    with scratch() as folder:
        (script := folder / "turn.sql").write_text(_ONE_TURN)
        options = f"--no-vacuum --protocol prepared --client {connections} --time {_SECONDS}"
        report = subprocess.check_output(
            [binaries / "pgbench", *options.split(), "--file", script, url],
            env={**os.environ, "PGOPTIONS": _IN_OUR_SCHEMA},
            text=True,
        )
    (done,), (rate,) = re.findall(r"processed: (\d+)", report), re.findall(r"tps = (\S+)", report)
    assert events() - before == 2 * int(done), "each commit is a turn"
    return float(rate)
