"""The engine's values as protobuf messages, and back.

Fields have the same names on both sides, so the descriptors drive this and no field is listed.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from nextspeaker import Event, InvalidInputError
from nextspeaker.api.hosting.serving import UNKNOWN, spend
from nextspeaker_protos.v1 import events_pb2

_Value = TypeVar("_Value")
_Convert = Callable[[Any], Any]

_STRUCT, _TIMESTAMP = "google.protobuf.Struct", "google.protobuf.Timestamp"


def to_message(descriptor: Descriptor, value: msgspec.Struct | Mapping[str, Any]) -> Message:
    return message_factory.GetMessageClass(descriptor)(**_encoder(descriptor)(value))


def event_to_message(event: Event) -> events_pb2.Event:
    body = _encoder(events_pb2.Event.DESCRIPTOR.fields_by_name[event.kind].message_type)(event.body)
    message = events_pb2.Event(
        conversation_id=event.conversation_id, seq=event.seq, **{event.kind: body}
    )
    message.time.seconds = int(event.time.timestamp())
    message.time.nanos = event.time.microsecond * 1000
    return message


def to_json(message: Message) -> str:
    """The proto3 JSON mapping with the proto's own field names, on one line."""
    return json_format.MessageToJson(message, preserving_proto_field_name=True, indent=None)


def from_message(message: Message, kind: type[_Value]) -> _Value:
    return msgspec.convert(fields_of(message), kind)


def event_from_message(message: events_pb2.Event) -> Event | None:
    """None for a kind of event that only a newer server knows."""
    fields = fields_of(message)
    if (kind := message.WhichOneof("kind")) is None:
        return None
    return msgspec.convert({"seq": 0, **fields, "body": {"kind": kind, **fields[kind]}}, Event)


def fields_of(message: Message) -> dict[str, Any]:
    """The fields that are set, as plain Python values."""
    return {field.name: _decoder(field)(value) for field, value in message.ListFields()}


@cache
def _encoder(descriptor: Descriptor) -> _Convert:
    fields = [(field.name, _field_encoder(field)) for field in descriptor.fields]

    def encode(value: msgspec.Struct | Mapping[str, Any]) -> dict[str, Any]:
        values = msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else value
        encoded = {}
        for name, convert in fields:
            if item := values.get(name):
                encoded[name] = convert(item) if convert else item
        return encoded

    return encode


def _field_encoder(field: FieldDescriptor) -> _Convert | None:
    convert: _Convert
    if _is_map(field):
        return dict
    if field.enum_type:
        numbers = {word: number for number, word in _words(field.enum_type).items()}
        convert = (numbers | {UNKNOWN: 0}).__getitem__
    elif field.message_type and field.message_type.full_name == _STRUCT:
        convert = _paid_for
    elif field.message_type and field.message_type.full_name != _TIMESTAMP:
        convert = _encoder(field.message_type)
    else:
        return None  # protobuf takes scalars and datetimes as they are
    return (lambda items: [convert(item) for item in items]) if field.is_repeated else convert


def _paid_for(struct: _Value) -> _Value:
    """protobuf takes a dict as it is, but goes over its values in Python."""
    spend(len(msgspec.json.encode(struct)))
    return struct


@cache
def _decoder(field: FieldDescriptor) -> _Convert:
    convert: _Convert = _same
    if _is_map(field):
        return lambda entries: dict(sorted(entries.items()))  # protobuf's own order is random
    if field.enum_type:
        words = _words(field.enum_type)
        convert = lambda number: words.get(number, UNKNOWN)  # noqa: E731
    elif field.message_type:
        well_known: dict[str, _Convert] = {_STRUCT: _struct_to_dict, _TIMESTAMP: _to_datetime}
        convert = well_known.get(field.message_type.full_name, fields_of)
    return (lambda items: [convert(item) for item in items]) if field.is_repeated else convert


def _is_map(field: FieldDescriptor) -> bool:
    """Ours are all from text to text, so their entries need no converting."""
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _to_datetime(time: Timestamp) -> datetime:
    try:
        return time.ToDatetime(UTC)
    except ValueError:
        raise InvalidInputError("a time must be in the years 1 to 9999", "BAD_TIME") from None


def _words(enum: EnumDescriptor) -> dict[int, str]:
    """END_REASON_MAX_TURNS is "max_turns"."""
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in enum.values[1:]}


def _struct_to_dict(struct: Message) -> Any:
    try:
        return _with_integers(json_format.MessageToDict(struct))
    except (ValueError, json_format.Error):
        raise InvalidInputError(
            "a number in variables or data must be finite", "BAD_VARIABLE"
        ) from None


def _with_integers(value: Any) -> Any:
    match value:
        case dict():
            return {key: _with_integers(item) for key, item in value.items()}
        case list():
            return [_with_integers(item) for item in value]
        case float() if value.is_integer() and abs(value) <= 2**53:
            return int(value)
    return value


def _same(value: _Value) -> _Value:
    return value
