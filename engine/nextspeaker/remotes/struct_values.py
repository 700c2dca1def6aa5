"""The JSON values that protobuf's `Struct` and `Value` hold."""

from typing import Any

from google.protobuf import json_format, struct_pb2

from nextspeaker.remotes.failures import RemoteError


def values_in(held: struct_pb2.Struct | struct_pb2.Value) -> Any:
    try:
        return _with_integers(json_format.MessageToDict(held)) if held.ListFields() else {}
    except (ValueError, json_format.Error):
        raise RemoteError("a number in its variables or data is not finite") from None


def _with_integers(value: Any) -> Any:
    """A Struct has one kind of number, so 3.0 is the 3 that the remote wrote."""
    match value:
        case dict():
            return {key: _with_integers(item) for key, item in value.items()}
        case list():
            return [_with_integers(item) for item in value]
        case float() if value.is_integer() and abs(value) <= 2**53:
            return int(value)
    return value
