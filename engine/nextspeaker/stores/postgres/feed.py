"""The feed in PostgreSQL, where a change gets its position only once it has been committed.

A number from a sequence would not do: a transaction may take one and commit late, after a reader
has gone past it. So a commit leaves its changes in `unplaced_changes`, and waits for no other.
Whoever next reads the feed moves them into it, under the lock of the tenant's row in `feed_heads`.

Paging by transaction id would also miss nothing. But then any long transaction in the cluster
would hold the feed up, and cursors would not survive a dump and restore.
"""

from typing import Any

from nextspeaker.stores.postgres.database import Database
from nextspeaker.stores.postgres.index import DIALECT
from nextspeaker.stores.sql_feed import Rows, SqlFeed


class PostgresFeed(SqlFeed):
    dialect = DIALECT

    def __init__(self, database: Database) -> None:
        self._database = database

    async def read(self, sql: str, **values: Any) -> Rows:
        return await self._database.named_rows(sql, values)

    write = read

    async def give_positions(self, tenant: str | None) -> None:
        rows = self._database.rows
        every = "SELECT DISTINCT tenant FROM unplaced_changes"
        for one in [(tenant,)] if tenant else await rows(every):
            await rows("SELECT place_changes(%s) WHERE NOT pg_is_in_recovery()", one)
