"""Opening a SQLite file as a store, and bringing its format up to date."""

import os
import sqlite3
import time
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from nextspeaker.errors import InvalidInputError, RefusedError

FORMAT_VERSION = 2
IN_MEMORY = ":memory:"

_APPLICATION_ID = int.from_bytes(b"NXSP")
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_BUSY_SECONDS = 10


def connect(path: str, busy_seconds: float = _BUSY_SECONDS) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=busy_seconds, isolation_level=None, check_same_thread=False
    )


def open_database(path: str) -> sqlite3.Connection:
    """Nothing is written until the file is known to be empty or ours."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise _unusable(path, f"it needs SQLite 3.35 or later, not {sqlite3.sqlite_version}")
    if path != IN_MEMORY and (obstacle := _obstacle(Path(path))):
        raise _unusable(path, obstacle)
    db = None
    try:
        db = connect(path)
        outdated = _format_of(db, path) < FORMAT_VERSION
        _use_write_ahead_log(db)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA wal_autocheckpoint = 0")  # write_ahead_log.py says why
        db.execute("PRAGMA secure_delete = ON")  # the default differs between builds
        db.execute("PRAGMA temp_store = MEMORY")  # or text would be copied to files elsewhere
        if outdated:
            _migrate(db, path)
    except BaseException as error:
        if db:
            db.close()
        if isinstance(error, sqlite3.Error):
            raise _unusable(path, str(error)) from None
        raise
    return db


def lock_for_serving(path: str) -> sqlite3.Connection:
    """Held until it is closed or the process dies. SQLite's locks work on every platform."""
    lock = None
    try:
        name = path if path == IN_MEMORY else f"{os.path.realpath(path)}-server"
        lock = sqlite3.connect(name, timeout=1, isolation_level=None, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if lock:
            lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise _unusable(path, str(error)) from None
        message = f"another server is using {path}; for several, use PostgreSQL"
        raise RefusedError(message, "STORE_IN_USE") from None
    return lock


def _obstacle(path: Path) -> str | None:
    """SQLite says only "unable to open database file"."""
    if os.path.isdir(path):
        return "it is a folder"
    if not os.path.isdir(path.parent):
        return f"there is no folder {path.parent}"
    if not os.access(path if os.path.exists(path) else path.parent, os.W_OK):
        return "it is not writable"
    return None


def _format_of(db: sqlite3.Connection, path: str) -> int:
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != _APPLICATION_ID and (application or version or tables):
        raise _unusable(path, "it is another program's database")
    if version > FORMAT_VERSION:
        cause = f"a newer nextspeaker wrote it (format {version}; this one reads {FORMAT_VERSION})"
        raise _unusable(path, cause)
    return int(version)


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """This pragma ignores the busy time-out, and two processes may create a store at once."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _migrate(db: sqlite3.Connection, path: str) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have just done this.
        for version in range(_format_of(db, path) + 1, FORMAT_VERSION + 1):
            script = resources.files(__package__) / "migrations" / f"{version}.sql"
            for statement in _statements(script.read_text()):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that holds the lock."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


def _unusable(path: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"cannot use {path} as a store: {cause}", "UNUSABLE_STORE")
