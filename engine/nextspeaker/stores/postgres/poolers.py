"""Finding out whether a pooler gives each client a session of its own.

The store needs one, for its settings, its prepared statements and LISTEN. No pooler tells a client
its mode, so two clients each mark their session, and see whether the mark stays with them.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, LiteralString

from psycopg import AsyncConnection, sql

_ROUNDS = 8
_WAIT_SECONDS = 3


async def shares_sessions(
    first: AsyncConnection[Any], connect: Callable[[], Awaitable[AsyncConnection[Any]]]
) -> bool:
    # A pooler makes up the process id that it greets a client with.
    if await _value(first, "SELECT pg_backend_pid()") == first.info.backend_pid:
        return False
    async with await connect() as second:
        marks = {first: await _mark(first)}
        marking = asyncio.create_task(_mark(second))
        try:
            await asyncio.wait([marking], timeout=_WAIT_SECONDS)
            if marking.done():
                marks[second] = marking.result()
        finally:
            if not marking.done():  # the pool is full, and did not lend out the idle session
                await _abandon(second, marking)
        # Each asks twice running, since a pooler may hand out its sessions in rotation.
        for connection, mark in [it for it in marks.items() for _ in range(2)] * _ROUNDS:
            if await _value(connection, "SELECT current_setting('nextspeaker.mark', true)") != mark:
                return True
    return False


async def _mark(connection: AsyncConnection[Any]) -> str:
    """With SET, since some poolers give a client its own session once they have seen that."""
    mark = secrets.token_hex(8)
    await connection.execute(sql.SQL("SET nextspeaker.mark = {}").format(mark))
    return mark


async def _abandon(connection: AsyncConnection[Any], waiting: asyncio.Task[str]) -> None:
    waiting.cancel()
    await asyncio.gather(waiting, return_exceptions=True)


async def _value(connection: AsyncConnection[Any], query: LiteralString) -> Any:
    return (await (await connection.execute(query, prepare=False)).fetchall())[0][0]
