"""Rows from JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from nextspeaker.api.hosting import json_value, quoted, suggest
from nextspeaker_service.cli.batch.lines import Lines, bad_byte_in, is_fence
from nextspeaker_service.cli.batch.rows import FIELDS, BadRow, Row, RowAtLine


def json_rows(text: str, ignored: frozenset[str]) -> Iterator[RowAtLine]:
    for line in (lines := Lines(text)):
        # Files that were joined keep their byte order marks.
        if (line := line.lstrip("\ufeff").rstrip()) and not is_fence(line):
            yield lines.number, _row_in(line, ignored)


def parsed_json(text: str) -> Any:
    """Raises ValueError with a cause that a user can act on."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise ValueError(f"this is not JSON: {cause} at column {error.colno}") from None
    except RecursionError:
        raise ValueError("this JSON is nested too deeply") from None


def row_from(fields: dict[str, Any]) -> Row:
    """Null counts as left out, since that is how a table's empty cell is exported."""
    given = _without_nulls(fields)
    for name, values in given.items():
        if isinstance(values, dict):
            given[name] = _without_nulls(values)
    labels = given.get("labels")
    for name, value in labels.items() if isinstance(labels, dict) else ():
        if not isinstance(value, str):  # msgspec's own message would not say which
            raise ValueError(f"the label {quoted(name)} must be text; put quotes round it")
    try:
        return msgspec.convert(json_value(given), Row)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`").replace("Expected", "expected")) from None
    except RecursionError:
        raise ValueError("this JSON is nested too deeply") from None


def _row_in(line: str, ignored: frozenset[str]) -> Row | BadRow:
    if cause := bad_byte_in(line):
        return BadRow(cause)
    try:
        fields = parsed_json(line)
    except ValueError as error:
        return BadRow(str(error))
    if not isinstance(fields, dict):
        return BadRow('a row is a JSON object, such as {"task": "..."}')
    fields = {name: it for name, it in fields.items() if name.casefold() not in ignored}
    own_id = fields.get("id") if type(fields.get("id")) in (str, int) else None
    if unknown := [name for name in fields if name not in FIELDS]:
        cause = f"unknown field {quoted(unknown[0])} (--ignore leaves one out)"
        return BadRow(f"{cause}; {suggest(unknown[0], FIELDS)}", own_id)
    try:
        return row_from(fields)
    except ValueError as error:
        return BadRow(str(error), own_id)


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{quoted(name)} is given twice")
    return values
