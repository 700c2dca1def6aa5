"""Rows from a table, however a spreadsheet saved it."""

import csv
import re
from collections.abc import Iterator
from copy import copy
from itertools import chain, islice, pairwise, zip_longest
from typing import Any, NamedTuple

from nextspeaker.api.hosting import Report, quoted, suggest
from nextspeaker_service.cli.batch import cells
from nextspeaker_service.cli.batch.columns import IGNORED, Column, Headings
from nextspeaker_service.cli.batch.json_rows import parsed_json, row_from
from nextspeaker_service.cli.batch.lines import Lines, bad_byte_in, is_fence
from nextspeaker_service.cli.batch.rows import BadRow, Row, RowAtLine

_DELIMITERS = ",;\t|"
# In a table of one column, a comma is part of the text: a spreadsheet quotes only its own
# delimiter, and the header does not show which that is.
_NO_DELIMITER = "\x1f"
_NAMES_DELIMITER = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)
_MOST_TITLE_LINES = 20
_LARGEST_CELL = 2**31 - 1  # the engine has its own limits, and says which one a row is over


class _Header(NamedTuple):
    line: int
    delimiter: str
    headings: list[str]
    body: Lines


def table_rows(
    text: str, known: Headings, decimal_mark: str, report: Report
) -> Iterator[RowAtLine]:
    """There are none if the header has a mistake, which is then in `report`."""
    csv.field_size_limit(_LARGEST_CELL)
    header = _header_of(text, known, report)
    if header is None:
        return
    columns = known.columns(header.headings, header.line, report)
    if report.failed:
        return
    decimal_mark = decimal_mark or _decimal_mark_of(header, columns, known.variables)
    for (line, record), (next_line, _) in pairwise(chain(_records(header), [(0, None)])):
        if record is None:
            yield line, BadRow('a quoted cell is not closed where it ends; write "" for a " in one')
        elif cause := bad_byte_in("".join(record)):
            yield line, BadRow(cause)
        elif not next_line and _is_totals(record):
            report.warn(line, "totals", "this is a row of totals, so it is skipped")
        else:
            yield line, _row_of(record, columns, known.variables, decimal_mark)


def _header_of(text: str, known: Headings, report: Report) -> _Header | None:
    """The line and the delimiter that give the most known headings. A title may be above it."""
    lines, delimiters, candidates = Lines(text), _DELIMITERS, list[_Header]()
    for line in islice(filter(str.strip, lines), _MOST_TITLE_LINES):
        if is_fence(line):
            continue
        if not candidates and (named := _NAMES_DELIMITER.fullmatch(line)):
            delimiters = named[1].replace('"', ",")
            continue
        for delimiter in [it for it in delimiters if it in line] + [_NO_DELIMITER]:
            headings = _cleaned(next(_reader([line], delimiter, strict=False)))
            if any(headings):
                candidates.append(_Header(lines.number, delimiter, headings, copy(lines)))
    if not candidates:
        return None

    def count_known(header: _Header) -> int:
        return sum(known.column(it) is not None for it in header.headings)

    header = max(candidates, key=count_known)
    if not count_known(header):
        message = "no column is named for anything that a row can set"
        advice = suggest(header.headings[0], known.choices)
        report.error(header.line, "no_header", message, f"start with a header: {advice}")
        return None
    if header.line > candidates[0].line:
        report.warn(header.line, "title", "this is the header, so the lines above it are skipped")
    return header


def _records(header: _Header) -> Iterator[tuple[int, list[str] | None]]:
    """Each with its first line, and None for one whose quotes are wrong."""
    lines, own_headings = copy(header.body), header.headings
    while True:
        start = copy(lines)
        try:
            record = _cleaned(next(_reader(lines, header.delimiter, strict=True)))
        except StopIteration:
            return
        except csv.Error:
            # A quote that is never closed must not swallow the rows after it.
            next(lines := start)
            yield lines.number, None
            continue
        # Files that were joined repeat their header.
        if any(record) and record != own_headings and not is_fence(",".join(record)):
            yield start.number + 1, record


def _is_totals(record: list[str]) -> bool:
    """With other words in it, it is a row whose first cell happens to be "Total"."""
    sums = [cell for cell in record[1:] if cell]
    return bool(sums and _TOTAL.fullmatch(record[0])) and all(re.search(r"\d", it) for it in sums)


def _reader(lines: Lines | list[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)


def _cleaned(record: list[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip() for cell in record]


def _decimal_mark_of(
    header: _Header, columns: list[Column | None], variables: dict[str, Any]
) -> str:
    """What the table's own numbers show, as 12,5 does. Empty if it is in doubt."""
    places = [
        place
        for place, column in enumerate(columns)
        if column and column.field == "variables" and cells.is_number(variables.get(column.name))
    ]
    shown, has_commas = set[str](), False
    for _, record in _records(header) if places else ():
        for cell in (record[place] for place in places if record and place < len(record)):
            readings = cells.readings_of(cell)
            shown.update(readings if len(readings) == 1 else ())
            has_commas |= bool(readings) and cells.COMMA in cell
    if shown:
        return shown.pop() if len(shown) == 1 else ""
    # Spreadsheets put semicolons between cells where the comma is the decimal mark.
    return "" if has_commas or header.delimiter == ";" else cells.POINT


def _row_of(
    record: list[str], columns: list[Column | None], variables: dict[str, Any], decimal_mark: str
) -> Row | BadRow:
    """An empty cell sets nothing."""
    pairs = [
        (column, cell) for column, cell in zip(columns, record, strict=False) if column and cell
    ]
    own_id = next((cell for column, cell in pairs if column == Column("id")), None)
    if strays := [cell for column, cell in zip_longest(columns, record) if cell and not column]:
        advice = "name its column, or put quotes round a cell that holds the delimiter"
        return BadRow(f"{quoted(strays[0])} is under no heading; {advice}", own_id)
    fields: dict[str, Any] = {"variables": {}, "labels": {}}
    for column, cell in pairs:
        try:
            if column.field == "variables" and column.name:
                default = variables[column.name]
                fields["variables"][column.name] = cells.value_of(cell, default, decimal_mark)
            elif column.name:
                fields["labels"][column.name] = cell
            elif column.field in ("variables", "labels"):
                fields[column.field] = _mapping_in(cell) | fields[column.field]
            elif column != IGNORED:
                fields[column.field] = cell
        except ValueError as error:
            return BadRow(f"in column {quoted(column.name or column.field)}, {error}", own_id)
    try:
        return row_from(fields)
    except ValueError as error:
        return BadRow(str(error), own_id)


def _mapping_in(cell: str) -> dict[str, Any]:
    if not isinstance(values := parsed_json(cell), dict):
        raise ValueError('write a JSON object: {"name": ...}')
    return values
