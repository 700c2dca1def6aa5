"""What a million conversations that wait for a person cost a server, beside a hundred."""

import json
import sqlite3
import time
from contextlib import AsyncExitStack, closing
from statistics import median
from typing import Any

from rig import CHAT, Mock, Server, scratch, serving

from nextspeaker import Engine, Graph
from nextspeaker_protos.v1 import conversations_pb2 as pb

COUNTS = (100, 1_000_000)  # the first is the fewest that fill a page
_PEOPLE = {"me": {"kind": "human"}, "you": {"kind": "human"}}
_BOTH = {"both": {"kind": "parallel", "speakers": [*_PEOPLE]}}
_PANEL = json.dumps({"name": "panel", "speakers": {**_BOTH, **_PEOPLE}})
_PAGES: dict[str, dict[str, Any]] = {
    "a page of the inbox": {},
    "by update_time": {"order_by": "update_time"},
    "with its total size": {"with_total_size": True},
}
_ID = "printf('c%08d', n)"
# How a copy differs from its original. One in ten copies the group, and each is a second older.
_OF_COPY = {
    "key": "n",
    "conversation": "n",
    "id": _ID,
    "create_time": "create_time - n * 1000000",
    "update_time": "update_time - n * 1000000",
    "state": f"CAST(replace(CAST(state AS TEXT), id, {_ID}) AS BLOB)",
}


async def measure(mock: Mock) -> None:
    async with AsyncExitStack() as stack:
        folder, servers = stack.enter_context(scratch()), []
        for count in COUNTS:
            await _fill(store := str(folder / f"{count}.db"), count)
        for count in COUNTS:
            store = str(folder / f"{count}.db")
            servers.append(await stack.enter_async_context(serving(mock.url(), store=store)))
        print(f"{COUNTS[0]:,} and {COUNTS[1]:,} waiting, a tenth of them in a group:")
        _report("start-up", "s", *(it.start_seconds for it in servers))
        for name, keys in _PAGES.items():
            request = pb.ListConversationsRequest(awaiting="me", **keys)
            # In turn, since the machine's speed drifts.
            pairs = [[await _milliseconds(it, request) for it in servers] for _ in range(30)]
            _report(name, "ms", *map(median, zip(*pairs, strict=True)))
        _report("memory", "MB", *(it.megabytes() for it in servers))


async def _fill(store: str, count: int) -> None:
    """Two are real, and the rest are copies of their rows."""
    async with Engine(store, drive=False) as engine:
        await engine.create(Graph.parse(CHAT), conversation_id="the-chat")
        await engine.create(Graph.parse(_PANEL), conversation_id="the-panel")
    with closing(sqlite3.connect(store)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        for table in ("conversations", "events", "group_seats"):
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            key = "key" if table == "conversations" else "conversation"
            db.execute(f"CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}")
            db.execute(
                f"WITH RECURSIVE copies (n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM copies"
                f" WHERE n < {count}) INSERT INTO {table}"
                f" SELECT {', '.join(_OF_COPY.get(it, it) for it in columns)}"
                f" FROM copies CROSS JOIN real_{table} WHERE {key} = 1 + (n % 10 = 0)"
            )


async def _milliseconds(server: Server, request: pb.ListConversationsRequest) -> float:
    start = time.perf_counter()
    page = await server.stub.ListConversations(request)
    assert len({it.id for it in page.conversations}) == COUNTS[0]
    return (time.perf_counter() - start) * 1000


def _report(measure: str, unit: str, few: float, many: float) -> None:
    print(f"  {measure}: {few:.2f} and {many:.2f} {unit} ({many / few:.2f}x)")
