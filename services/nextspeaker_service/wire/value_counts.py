"""Refusing a request of too many values, before it is parsed.

A parser's time goes on values, far more than on bytes, and no other thread runs meanwhile.
"""

from google.protobuf.descriptor import Descriptor

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import InputLimits
from nextspeaker_service.wire.field_limits import most_items

_LEAST_BYTES_A_VALUE = 2  # as in "0,"
_LISTS_A_REQUEST = 4
_ENDS_A_VALUE = 5  # the quotes round it and its key, and a closing bracket
_FIELDS_A_VALUE = 4  # in a Struct: an entry, its key, its Value, and what that holds

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_LONGEST_VARINT = 10


def most_values(limits: InputLimits) -> int:
    """More than any request has that is within all other limits."""
    in_variables = limits.variables_bytes // _LEAST_BYTES_A_VALUE
    return in_variables + limits.data_values + _LISTS_A_REQUEST * most_items(limits)


class JsonValues:
    """Counts the values of a JSON document as it arrives, by the marks outside its strings."""

    def __init__(self, limits: InputLimits) -> None:
        self._most = most_values(limits)
        self._count = self._ends = 0
        self._in_string = False
        self._half_escape = b""

    def add(self, part: bytes) -> None:
        part = self._half_escape + part
        if b"\\" in part:
            part = part.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._half_escape = b"\\" * part.endswith(b"\\")
        between_quotes = part.split(b'"')
        outside = b"".join(between_quotes[self._in_string :: 2])
        self._in_string ^= len(between_quotes) % 2 == 0
        self._count += sum(map(outside.count, b",[{"))
        # Only a malformed document has more of these than its values call for.
        self._ends += len(between_quotes) - 1 + sum(map(outside.count, b"]}"))
        if self._count > self._most or self._ends > _ENDS_A_VALUE * self._most:
            raise _too_many(self._most)


def check_protobuf(data: bytes, kind: Descriptor, limits: InputLimits) -> None:
    """What is malformed is left for the parser to report."""
    fields_left = (most := most_values(limits)) * _FIELDS_A_VALUE
    at, within = 0, [(kind, len(data))]
    while at < len(data):
        if (fields_left := fields_left - 1) < 0:
            raise _too_many(most)
        while at >= within[-1][1]:
            within.pop()
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, at = _varint(data, at)
        elif wire_type == _LENGTH_DELIMITED:
            length, at = _varint(data, at)
            field = within[-1][0].fields_by_number.get(number % 2**29)
            if field and field.message_type:
                within.append((field.message_type, at + length))
            else:
                at += length
        else:
            at += _FIXED_BYTES.get(wire_type, 0)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for place, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    return value, len(data)


def _too_many(most: int) -> InvalidInputError:
    past = "input_limits.variables_bytes and data_values"
    message = f"the request holds over {most:,} values, more than {past} leave room for"
    return InvalidInputError(message, "TOO_LARGE", limit="variables_bytes")
