"""Messages and enums as JSON Schema, in the form that `wire.values.to_json` writes."""

from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from nextspeaker_service.doors.http.openapi.comments import comment_on

Json = dict[str, Any]

_SCALARS: dict[int, Json] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "format": "byte", "contentEncoding": "base64"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_INT64: {"type": "string", "format": "int64", "pattern": "^-?[0-9]+$"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
}
_WELL_KNOWN: dict[str, Json] = {
    "google.protobuf.Empty": {"type": "object", "additionalProperties": False},
    "google.protobuf.Struct": {"type": "object", "additionalProperties": True},
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
}


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


class Schemas:
    """Gives references, and keeps what they refer to in `by_name`."""

    def __init__(self) -> None:
        self.by_name: dict[str, Json] = {}

    def message(self, message: Descriptor) -> Json:
        if message.full_name in _WELL_KNOWN:
            return _WELL_KNOWN[message.full_name]
        if message.name not in self.by_name:
            schema = self.by_name[message.name] = {}  # first, in case it holds itself
            schema |= self._object(message)
        return reference(message.name)

    def request(self, message: Descriptor) -> Json:
        """The server refuses unknown fields, whereas later versions add some to responses."""
        schema: Json = self._object(message) | {"additionalProperties": False}
        properties = schema["properties"].items()
        if required := [
            name for name, it in properties if it["description"].startswith("Required.")
        ]:
            schema["required"] = required
        self.by_name[message.name] = schema
        return reference(message.name)

    def field(self, field: FieldDescriptor) -> Json:
        if field.message_type and field.message_type.GetOptions().map_entry:
            value = self.field(field.message_type.fields_by_name["value"])
            return {"type": "object", "additionalProperties": value}
        if field.message_type:
            one = self.message(field.message_type)
        else:
            one = self._enum(field.enum_type) if field.enum_type else _SCALARS[field.type]
        return {"type": "array", "items": one} if field.is_repeated else one

    def _object(self, message: Descriptor) -> Json:
        properties = {
            it.name: self.field(it) | {"description": comment_on(f"{message.name}.{it.name}")}
            for it in message.fields
        }
        choices = [
            {"oneOf": [{"required": [field.name]} for field in oneof.fields]}
            for oneof in message.oneofs
            if len(oneof.fields) > 1  # an `optional` field is a oneof of its own
        ]
        schema = {"type": "object", "description": comment_on(message.name)}
        return schema | {"properties": properties} | ({"allOf": choices} if choices else {})

    def _enum(self, enum: EnumDescriptor) -> Json:
        names = [value.name for value in enum.values]
        meanings = (f"- `{name}`: {comment_on(f'{enum.name}.{name}')}" for name in names)
        description = "\n".join([comment_on(enum.name), "", *meanings])
        self.by_name[enum.name] = {"type": "string", "description": description, "enum": names}
        return reference(enum.name)
