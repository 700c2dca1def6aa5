"""Connecting to the server that takes writes. After a failover, the first to answer may not."""

from typing import Any, Self

import psycopg

_REFUSAL = "session is read-only"  # libpq gives no code for it


class PrimaryConnection(psycopg.AsyncConnection[Any]):
    settles_for_standby = False

    @classmethod
    async def connect(cls, conninfo: str = "", **settings: Any) -> Self:
        try:
            return await super().connect(conninfo, target_session_attrs="read-write", **settings)
        except psycopg.OperationalError as error:
            if _REFUSAL not in str(error):
                raise
            # libpq goes by the greeting, and a pooler may repeat one from before a promotion.
            connection = await super().connect(conninfo, target_session_attrs="any", **settings)
            try:
                if cls.settles_for_standby or await takes_writes(connection):
                    return connection
                raise
            except BaseException:
                await connection.close()
                raise


class PrimaryOrStandbyConnection(PrimaryConnection):
    """For a program that was pointed at a standby, which it can only read."""

    settles_for_standby = True


async def takes_writes(connection: psycopg.AsyncConnection[Any]) -> bool:
    cursor = await connection.execute("SHOW transaction_read_only", prepare=False)
    return await cursor.fetchone() == ("off",)
