"""Connections to PostgreSQL, and bringing its format up to date."""

import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib import resources
from typing import Any, LiteralString

import procrastinate.exceptions
import psycopg
from procrastinate import App, PsycopgConnector
from psycopg.conninfo import conninfo_to_dict

from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.base.text import excerpt
from nextspeaker.errors import InvalidInputError, UnavailableError
from nextspeaker.stores.postgres.pool import Pool
from nextspeaker.stores.postgres.poolers import shares_sessions
from nextspeaker.stores.postgres.primary import (
    PrimaryConnection,
    PrimaryOrStandbyConnection,
    takes_writes,
)
from nextspeaker.stores.records import ConflictError

FORMAT_VERSION = 2

Connection = psycopg.AsyncConnection[Any]

_WAIT_SECONDS = 3
_NAMED_VALUE = re.compile(r"(?<!:):(\w+)")  # and not a ::cast
# So that a server which vanishes is noticed. The URL may set others.
_DEFAULTS = {
    "application_name": "nextspeaker",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
_POOLER_ADVICE = (
    "a pooler shares its sessions among clients, as PgBouncer does in transaction mode;"
    " connect directly, or set pool_mode = session"
)
_SESSION = """
    SET search_path = nextspeaker;
    SET client_encoding = 'UTF8';
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class Database:
    def __init__(self, url: str, connections: int) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # whose message may quote the password
            raise InvalidInputError("the store's URL is malformed", "UNUSABLE_STORE") from None
        self._settings: dict[str, Any] = {**_DEFAULTS, **given, "autocommit": True}
        has_target = "target_session_attrs" in given or os.environ.get("PGTARGETSESSIONATTRS")
        self.resets = 0  # how often every connection has been given up
        self._name = f"database {given.get('dbname', '')} on {given.get('host', 'this machine')}"
        self._slow_slots = FairSlots(max(connections // 2, 1))
        self.pool = Pool(
            connection_class=psycopg.AsyncConnection if has_target else PrimaryOrStandbyConnection,
            kwargs=self._settings,
            configure=_configure,
            min_size=1,
            max_size=connections,
            timeout=_WAIT_SECONDS,
            reconnect_timeout=_WAIT_SECONDS,  # or its backoff would outlast an outage
            open=False,
        )

    async def open(self) -> None:
        try:
            async with await self._connect() as connection:
                # First, or our settings would stay in sessions that other programs are given.
                if await shares_sessions(connection, self._connect):
                    raise self._unusable(_POOLER_ADVICE)
                await _configure(connection)
                await self._migrate(connection)
                # Whoever has seen the primary must not read from a standby that lags behind it.
                settles = self.pool.connection_class is PrimaryOrStandbyConnection
                if settles and await takes_writes(connection):
                    self.pool.connection_class = PrimaryConnection
        except psycopg.OperationalError as error:
            message = f"cannot reach {self._name}: {_cause(error)}"
            raise UnavailableError(message, "STORE_FAILED") from None
        except psycopg.Error as error:
            raise self._unusable(_cause(error)) from None
        await self.pool.open()

    async def connect(self) -> Connection:
        """One of its own, outside the pool."""
        await _configure(connection := await self._connect())
        return connection

    async def reset(self) -> None:
        """Give up every connection, so that new ones look for the primary again."""
        self.resets += 1
        await self.pool.drain()

    async def rows(
        self, sql: LiteralString, values: Sequence[Any] | Mapping[str, Any] = ()
    ) -> list[tuple[Any, ...]]:
        async with self.failures(), self.pool.connection() as connection:
            cursor = await connection.execute(sql, values)
            return await cursor.fetchall() if cursor.description is not None else []

    async def named_rows(self, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        """For SQL that names its values `:like_this`, as what is shared with SQLite does."""
        return await self.rows(_NAMED_VALUE.sub(r"%(\1)s", sql), values)

    async def slow_rows(self, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        """`named_rows` for searches and lists, which leave half of the connections to the rest."""
        async with self._slow_slots:
            return await self.named_rows(sql, values)

    @asynccontextmanager
    async def failures(self) -> AsyncIterator[None]:
        try:
            yield
        except (psycopg.errors.SerializationFailure, psycopg.errors.UniqueViolation):
            raise ConflictError from None
        except (psycopg.Error, procrastinate.exceptions.ConnectorException) as error:
            cause = error if isinstance(error, psycopg.Error) else error.__cause__ or error
            if _spoils_every_connection(cause):
                await self.reset()
            raise UnavailableError(f"the store failed: {_cause(cause)}", "STORE_FAILED") from None

    async def _connect(self) -> Connection:
        return await self.pool.connection_class.connect(**self._settings)

    async def _migrate(self, connection: Connection) -> None:
        """Nothing is written until the schema is known to be empty or ours."""
        if await self._format(connection) == FORMAT_VERSION:
            return
        async with connection.transaction():
            await connection.execute(
                "SELECT pg_advisory_xact_lock(hashtext('nextspeaker.migrate'))"
            )
            found = await self._format(connection)  # another replica may have just done this
            if not found:
                if await _value(connection, "SELECT to_regnamespace('nextspeaker')") is None:
                    await connection.execute("CREATE SCHEMA nextspeaker")
                await connection.execute(queue_schema())
            for version in range(found + 1, FORMAT_VERSION + 1):
                script = resources.files(__package__) / "migrations" / f"{version}.sql"
                await connection.execute(script.read_bytes())
            await connection.execute("UPDATE format SET version = %s", [FORMAT_VERSION])

    async def _format(self, connection: Connection) -> int:
        if await _value(connection, "SHOW server_encoding") != "UTF8":
            raise self._unusable("its encoding is not UTF8")
        sql = "SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'nextspeaker'"
        if not (tables := await _value(connection, sql)):
            return 0
        if not {"format", "conversations"} <= {*tables}:
            raise self._unusable("its schema `nextspeaker` holds another program's tables")
        if (
            version := int(await _value(connection, "SELECT version FROM format"))
        ) > FORMAT_VERSION:
            raise self._unusable(
                f"a newer nextspeaker wrote it (format {version}; this one reads {FORMAT_VERSION})"
            )
        return version

    def _unusable(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"cannot use {self._name} as a store: {cause}", "UNUSABLE_STORE")


def queue_schema() -> str:
    """Procrastinate's tables, which we create in our own transaction."""
    return App(connector=PsycopgConnector()).schema_manager.get_schema()


async def _configure(connection: Connection) -> None:
    await connection.execute(_SESSION)


async def _value(connection: Connection, sql: str) -> Any:
    return (await (await connection.execute(sql)).fetchall())[0][0]


def _spoils_every_connection(error: BaseException) -> bool:
    """The server has gone, or is no longer the one that takes writes."""
    errors = psycopg.errors
    return type(error) is psycopg.OperationalError or isinstance(
        error, errors.AdminShutdown | errors.CrashShutdown | errors.ReadOnlySqlTransaction
    )


def _cause(error: BaseException) -> str:
    """Later lines may quote a row."""
    return excerpt(str(error).partition("\n")[0], 300)
