"""Each row of one run, with its result so far.

It is a temporary SQLite database, so that memory does not grow with the number of rows.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

import msgspec

from nextspeaker_service.cli.batch.results import Failure, Result, line_of, renumbered
from nextspeaker_service.cli.batch.rows import BadRow, Row, RowAtLine

_TABLES = """
CREATE TABLE rows (
    number INTEGER PRIMARY KEY, line INTEGER, key TEXT UNIQUE, queue INTEGER,
    status TEXT, conversation_id TEXT
);
CREATE INDEX due ON rows (queue, number);
CREATE TABLE contents (number INTEGER PRIMARY KEY, json BLOB);
CREATE TABLE results (number INTEGER PRIMARY KEY, json BLOB);
CREATE TABLE copies (digest TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID;
CREATE TABLE stale (json BLOB);
"""
_CACHE_KIB = 512


class _Queue(IntEnum):
    """In the order of their turns. Rows that fail each time must not keep new ones from theirs."""

    NEW = auto()
    WAITING = auto()
    FAILED = auto()
    DONE = auto()


class Job(NamedTuple):
    """A row that is due."""

    number: int
    line: int
    key: str
    row: Row
    earlier_conversation: str  # that its line in the output names, if it has one


class Ledger:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def add_rows(self, rows: Iterable[RowAtLine]) -> None:
        for number, (line, row) in enumerate(rows, 1):
            key = f"line-{line}" if isinstance(row, BadRow) else self._key_of(row)
            self._db.execute(
                "INSERT INTO rows VALUES (?, ?, ?, ?, NULL, '')", (number, line, key, _Queue.NEW)
            )
            if isinstance(row, BadRow):
                error = Failure(line=line, reason="BAD_ROW", message=row.cause, will_retry=False)
                self.record(
                    Result(row=number, line=line, id=row.id, status="failed", error=error, key=key)
                )
            else:
                content = msgspec.json.encode(row)
                self._db.execute("INSERT INTO contents VALUES (?, ?)", (number, content))

    def has_row(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM rows WHERE key = ?", [key]).fetchone())

    def keep(self, result: Result, line: bytes, *, retry_failed: bool) -> None:
        """An earlier run's result. It stands until a new one takes its place."""
        queue = _Queue.WAITING if result.status == "waiting" else _Queue.DONE
        if result.error and (result.error.will_retry or retry_failed):
            queue = _Queue.FAILED
        place = self._db.execute("SELECT number, line FROM rows WHERE key = ?", [result.key])
        number, input_line = place.fetchone()
        self._set(number, result, renumbered(line, number, input_line), queue)

    def add_stale(self, line: bytes) -> None:
        self._db.execute("INSERT INTO stale VALUES (?)", [line])

    def record(self, result: Result) -> bytes:
        """Gives its line."""
        self._set(result.row, result, line := line_of(result), _Queue.DONE)
        return line

    def jobs(self) -> Iterator[Job]:
        """One query for each, since the table changes while they are taken."""
        query = (
            "SELECT number, line, key, json, conversation_id FROM rows JOIN contents USING (number)"
            " WHERE queue = ? AND number > ? ORDER BY number LIMIT 1"
        )
        for queue in (_Queue.NEW, _Queue.WAITING, _Queue.FAILED):
            number = 0
            while found := self._db.execute(query, (queue, number)).fetchone():
                number, line, key, content, conversation_id = found
                yield Job(
                    number, line, key, msgspec.json.decode(content, type=Row), conversation_id
                )

    def lines(self) -> Iterator[bytes]:
        """In the input's order."""
        return (line for (line,) in self._db.execute("SELECT json FROM results ORDER BY number"))

    def stale_lines(self) -> Iterator[bytes]:
        return (line for (line,) in self._db.execute("SELECT json FROM stale"))

    def count_due(self) -> int:
        query = "SELECT count(*) FROM rows WHERE queue < ?"
        return int(self._db.execute(query, [_Queue.DONE]).fetchone()[0])

    def count_by_status(self) -> Counter[str | None]:
        """None for the rows that have no result."""
        return Counter(dict(self._db.execute("SELECT status, count(*) FROM rows GROUP BY status")))

    def _key_of(self, row: Row) -> str:
        """Equal rows are numbered, since each is a conversation of its own."""
        [(copy,)] = self._db.execute(
            "INSERT INTO copies VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1"
            " RETURNING count",
            [digest := row.digest],
        )
        return f"{digest}-{copy}"

    def _set(self, number: int, result: Result, line: bytes, queue: _Queue) -> None:
        self._db.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (number, line))
        self._db.execute(
            "UPDATE rows SET queue = ?, status = ?, conversation_id = ? WHERE number = ?",
            (queue, result.status, result.conversation_id or "", number),
        )
