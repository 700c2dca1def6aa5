"""Checkpoints, which copy the write-ahead log into the main file so that the log can start again.

SQLite's own are turned off. Before 3.51.3, if one connection restarts the log just as another
begins a checkpoint, commits can be lost: https://sqlite.org/wal.html#walresetbug. Only a writer
restarts the log, so a checkpoint that is made under the write lock is safe on every version.

The modes FULL, RESTART and TRUNCATE would not do. They ask for that lock, but if it is busy they
go on without it.
"""

import os
import sqlite3
from contextlib import suppress

from nextspeaker.stores.sqlite import database
from nextspeaker.stores.sqlite import statements as sql

_LONGEST_BYTES = 4 * 2**20  # about where SQLite would make its own checkpoint
_COMMITS_PER_LOOK = 16
_LOCK_SECONDS = 0.1


class WriteAheadLog:
    """Used on the thread of the connection that writes, between its transactions."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        path = db.execute("PRAGMA database_list").fetchone()[2]  # absolute, with links followed
        self._path = f"{path}-wal"
        # A connection cannot make a checkpoint within its own transaction, so another has the lock.
        self._lock_holder = database.connect(path, busy_seconds=_LOCK_SECONDS)
        self._commits = 0
        self._cut_on_restart(_LONGEST_BYTES)

    def close(self) -> None:
        self._lock_holder.close()

    def keep_short(self) -> None:
        """Call it after each commit. A checkpoint that fails loses nothing, and is tried again."""
        if self._commits % _COMMITS_PER_LOOK == 0:
            with suppress(sqlite3.Error, OSError):
                if os.path.getsize(self._path) > _LONGEST_BYTES:
                    self._checkpoint()
        self._commits += 1

    def empty(self) -> bool:
        """Cut away every old page. False if another connection was in the way."""
        if not self._checkpoint():
            return False
        self._cut_on_restart(0)
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                sql.touch(self._db)  # which restarts the log, unless someone is still reading it
        finally:
            self._cut_on_restart(_LONGEST_BYTES)
        # There is room for the page that was touched, and a copy that SQLite may add as padding.
        page_bytes: int = self._db.execute("PRAGMA page_size").fetchone()[0]
        return os.path.getsize(self._path) < 3 * page_bytes

    def _checkpoint(self) -> bool:
        """Whether it copied the whole log. It stops short of what a reader's snapshot needs."""
        with self._lock_holder:
            try:
                self._lock_holder.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                    return False
                raise
            busy, pages, copied = self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return bool(not busy and copied == pages)

    def _cut_on_restart(self, size: int) -> None:
        self._db.execute(f"PRAGMA journal_size_limit = {size}")
