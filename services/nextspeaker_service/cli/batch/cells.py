"""A spreadsheet's cell, as a value of its variable's type."""

import re
from typing import Any

from nextspeaker.api.hosting import quoted
from nextspeaker_service.cli.batch.json_rows import parsed_json

POINT, COMMA = ".", ","

# A spreadsheet writes TRUE and FALSE in the language of its menus.
_TRUE = "true t yes y on 1 wahr vrai verdadero verdadeiro vero waar sant sand sann prawda истина"
_FALSE = "false f no n off 0 falsch faux falso onwaar falskt falsk usann fałsz ложь"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def _number_pattern(decimal_mark: str, other_mark: str) -> re.Pattern[str]:
    gap, mark = f"[{other_mark} \xa0\u202f'’]", re.escape(decimal_mark)
    whole = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|\d+|(?={mark}\d)"
    return re.compile(rf"([-+−]?)({whole})(?:{mark}(\d*))?([eE][-+]?\d+)?", re.ASCII)


_NUMBERS = {POINT: _number_pattern(POINT, COMMA), COMMA: _number_pattern(COMMA, POINT)}


def is_number(default: Any) -> bool:
    return type(default) in (int, float)


def readings_of(cell: str) -> dict[str, int | float]:
    """The number that it is, by each decimal mark with which it is one. 1,234 has two."""
    if cell.startswith("(") and cell.endswith(")"):  # as accountants write a negative
        cell = f"-{cell[1:-1]}"
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(cell):
            sign, whole, fraction, exponent = found.groups("")
            digits = sign.replace("−", "-") + (re.sub(r"\D", "", whole) or "0")
            is_whole = not (fraction.strip("0") or exponent)
            readings[mark] = int(digits) if is_whole else float(f"{digits}.{fraction}{exponent}")
    return readings


def value_of(cell: str, default: Any, decimal_mark: str) -> Any:
    """`decimal_mark` settles a number with two readings. It is empty if it is not known."""
    if isinstance(default, str):
        return cell
    if isinstance(default, bool):
        if cell.casefold() not in _BOOLEANS:
            raise ValueError(f"{quoted(cell)} is not true or false")
        return _BOOLEANS[cell.casefold()]
    if is_number(default):
        return _number_in(cell, decimal_mark)
    return parsed_json(cell)


def _number_in(cell: str, decimal_mark: str) -> int | float:
    readings = readings_of(cell)
    if not readings:
        raise ValueError(f"{quoted(cell)} is not a number")
    if len(numbers := set(readings.values())) == 1:
        return numbers.pop()
    if not decimal_mark:
        either = f"{quoted(cell)} may be {min(numbers)} or {max(numbers)}"
        raise ValueError(f"{either}; say which with --decimal point or --decimal comma")
    return readings[decimal_mark]
