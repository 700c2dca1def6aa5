"""The rows of an input file, in whichever format it is."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import Report, quoted
from nextspeaker.api.hosting.batches import decode
from nextspeaker_service.cli.batch.columns import Headings
from nextspeaker_service.cli.batch.json_rows import json_rows
from nextspeaker_service.cli.batch.lines import Lines, bad_byte_in
from nextspeaker_service.cli.batch.rows import RowAtLine
from nextspeaker_service.cli.batch.summary import tell
from nextspeaker_service.cli.batch.table_rows import table_rows

_TABLE_ENDINGS = (".csv", ".tsv")
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
_STARTS_AS_JSON = re.compile(r"\s*[{\[]")
_STARTS_AS_DOCUMENT = re.compile(r"\s*(?:\[\s*\{|\{[ \t]*[\r\n]+[ \t]+\")")


def rows_in(
    path: str, variables: dict[str, Any], ignored: list[str], decimal_mark: str, encoding: str = ""
) -> Iterator[RowAtLine]:
    """A mistake in one row is a BadRow. One that spoils them all is an InvalidInputError."""
    report, ending = Report(path), Path(path).suffix.lower()
    text = _text_of(path, encoding, report)
    folded = frozenset(name.casefold() for name in ignored)
    rows: Iterator[RowAtLine] = iter(())
    if ending in _TABLE_ENDINGS or not (ending in _JSON_ENDINGS or _STARTS_AS_JSON.match(text)):
        rows = table_rows(text, Headings(variables, folded), decimal_mark, report)
    elif _STARTS_AS_DOCUMENT.match(text):
        message = "this is a JSON document, and not JSON Lines"
        report.error(1, "not_json_lines", message, "write each row as one object on one line")
    else:
        rows = json_rows(text, folded)
    first = None if report.failed else next(rows, None)
    if first is None:
        if not report.failed:
            report.error(0, "no_rows", "there are no rows")
        raise InvalidInputError("\n".join(map(str, report.problems)), "BAD_INPUT")
    yield first
    yield from rows
    for warning in report.problems:
        tell(str(warning))


def _text_of(path: str, encoding: str, report: Report) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}", "UNREADABLE") from None
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise InvalidInputError(f"{path} is a workbook or an archive; save it as CSV", "BAD_INPUT")
    if encoding:
        return _decoded_as(encoding, data, path)
    text = decode(data, report) if data.strip() else ""
    if report.problems:
        _refuse_to_garble(data, path, report.problems[0].line)
    return text


def _decoded_as(encoding: str, data: bytes, path: str) -> str:
    """A byte that does not fit is kept, so that only its own row fails."""
    try:
        return data.decode(encoding, "surrogateescape").removeprefix("\ufeff")
    except LookupError:
        raise InvalidInputError(f"unknown encoding {quoted(encoding)}", "BAD_FLAGS") from None
    except UnicodeError as error:
        raise InvalidInputError(f"{path} is not {encoding}: {error}", "BAD_INPUT") from None


def _refuse_to_garble(data: bytes, path: str, bad_line: int) -> None:
    """A file that is not all UTF-8 is read as Windows-1252, which would spoil the rows that are."""
    for line in (lines := Lines(data.decode(errors="surrogateescape"))):
        if not (line.isascii() or bad_byte_in(line)):
            raise InvalidInputError(
                f"{path}:{bad_line}: this line is not UTF-8, but line {lines.number} is; mend it, "
                "or pass --encoding utf-8 to fail only such rows, or --encoding windows-1252",
                "BAD_INPUT",
            )
