"""The file of results. It is only ever added to, or replaced whole."""

import json
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from nextspeaker import InvalidInputError, RefusedError, UnavailableError
from nextspeaker_service.cli.batch.results import LINE_START, Result, result_in


class OutputFile:
    def __init__(self, name: str, other_files: Mapping[str, str | None]) -> None:
        """Refuses a file that is not a batch's output. `other_files` are by what they are."""
        self.name = name
        self.stale_name = f"{name}.stale"
        self._path = Path(os.path.realpath(name))
        if name == "-" or (os.path.exists(name) and not self._path.is_file()):
            raise self._refusal("it must be a file, since the next run reads it")
        if not self._path.parent.is_dir():
            raise self._refusal(f"there is no folder {Path(name).parent}")
        for what, other in other_files.items():
            if other and self._is_same_as(other):
                raise self._refusal(f"it is the {what}")
        next(self.earlier_results(), None)  # before anything is left beside someone else's file

    @contextmanager
    def claimed(self) -> Iterator[str]:
        """Keeps other batches out, and gives the id that all runs into this output share.

        The id is in a small database beside the output. SQLite's locks work on every platform,
        and end with the process.
        """
        with closing(self._locked_database()) as db:
            stored = db.execute("SELECT id, has_written FROM batch").fetchone()
            # To delete or empty the output is to ask for new conversations.
            is_new = not (stored and self._path.exists()) or (stored[1] and not self._size())
            batch_id = secrets.token_hex(8) if is_new else stored[0]
            with db:
                db.execute("DELETE FROM batch")
                db.execute("INSERT INTO batch VALUES (?, 0)", [batch_id])
            try:
                yield batch_id
            finally:
                with db:
                    db.execute("UPDATE batch SET has_written = ?", [self._size() > 0])

    def earlier_results(self) -> Iterator[tuple[Result, bytes]]:
        """Each with its line. A last line that was cut off is left out."""
        if not self._path.exists():
            return
        try:
            with self._path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if result := result_in(line):
                        yield result, line.rstrip() + b"\n"
                    elif line.strip() and not _is_cut_off(line, number):
                        advice = "name another file" if number == 1 else "mend or remove that line"
                        raise self._refusal(f"line {number} is not a batch's result; {advice}")
        except OSError as error:
            raise self._refusal(error.strerror or str(error)) from None

    def append(self, line: bytes) -> None:
        """It is not synced: after a power cut, the store still has the conversation."""
        with self._writing(self._path, "ab") as file:
            file.write(line)

    def replace(self, lines: Iterable[bytes]) -> None:
        draft = self._path.with_name(f".{self._path.name}.draft")
        with self._writing(draft, "wb") as file:
            self._copy_mode_to(draft)
            _write_durably(file, lines)
        with self._explaining_errors():
            draft.replace(self._path)

    def set_aside(self, lines: Iterable[bytes]) -> None:
        """Results that no longer belong here were paid for, so they are kept beside it."""
        with self._writing(path := Path(self.stale_name), "ab") as file:
            self._copy_mode_to(path)
            _write_durably(file, lines)

    def _locked_database(self) -> sqlite3.Connection:
        db = None
        try:
            db = sqlite3.connect(f"{self._path}-batch", timeout=1)
            db.execute("PRAGMA journal_mode = MEMORY")
            db.execute("BEGIN EXCLUSIVE")
            db.execute("PRAGMA locking_mode = EXCLUSIVE")  # so the lock outlasts each commit
            db.execute("CREATE TABLE IF NOT EXISTS batch (id TEXT, has_written INTEGER)")
            db.commit()
        except sqlite3.Error as error:
            if db:
                db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                message = f"another batch is writing {self.name}"
                raise RefusedError(message, "OUTPUT_IN_USE") from None
            raise self._refusal(f"{self.name}-batch: {error}") from None
        return db

    @contextmanager
    def _writing(self, path: Path, mode: Literal["ab", "wb"]) -> Iterator[BinaryIO]:
        with self._explaining_errors(), path.open(mode) as file:
            yield file

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot write {self.name}: {error.strerror}"
            raise UnavailableError(message, "OUTPUT_UNWRITABLE") from None

    def _copy_mode_to(self, path: Path) -> None:
        if self._path.exists():
            shutil.copymode(self._path, path)

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _is_same_as(self, other: str) -> bool:
        if self._path.exists() and os.path.exists(other):
            return self._path.samefile(other)
        return self._path == Path(os.path.realpath(other))

    def _refusal(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"cannot use {self.name} as the output: {cause}", "BAD_OUTPUT")


def _is_cut_off(line: bytes, number: int) -> bool:
    """With no result before it to show whose file this is, it must start as a result does."""
    if line.endswith(b"\n"):
        return False
    return number > 1 or (LINE_START.startswith(line[: len(LINE_START)]) and not _is_json(line))


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _write_durably(file: BinaryIO, lines: Iterable[bytes]) -> None:
    file.writelines(lines)
    file.flush()
    os.fsync(file.fileno())
