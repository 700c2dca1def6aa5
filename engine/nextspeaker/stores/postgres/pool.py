"""A pool of connections in which a task that is cancelled always stops."""

import asyncio
from typing import Any

from psycopg import AsyncConnection
from psycopg_pool import AsyncConnectionPool


class Pool(AsyncConnectionPool[AsyncConnection[Any]]):
    async def getconn(self, timeout: float | None = None) -> AsyncConnection[Any]:  # noqa: ASYNC109
        """On Python 3.11, psycopg's own ignores a cancellation that arrives with the connection."""
        task = asyncio.current_task()
        assert task is not None
        cancellations = task.cancelling()
        connection = await super().getconn(timeout)
        if task.cancelling() > cancellations:
            await self.putconn(connection)
            raise asyncio.CancelledError
        return connection
