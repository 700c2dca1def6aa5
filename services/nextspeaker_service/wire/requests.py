"""From the bytes of a request, in protobuf or in JSON, to its method's arguments.

Both functions are for `without_stalling`.
"""

import re
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import InputLimits, excerpt, quoted, suggest
from nextspeaker.api.hosting.serving import spend
from nextspeaker_service.wire.field_limits import check_fields
from nextspeaker_service.wire.rpcs import Rpc
from nextspeaker_service.wire.value_counts import check_protobuf

_TOO_SHORT_TO_COUNT = 16_384


def from_protobuf(rpc: Rpc, data: bytes, limits: InputLimits) -> dict[str, Any]:
    spend(len(data))
    if len(data) > _TOO_SHORT_TO_COUNT:
        check_protobuf(data, rpc.descriptor.input_type, limits)
    try:
        request = rpc.request_class.FromString(data)
    except DecodeError:
        message = f"the request is not a {rpc.descriptor.input_type.name} in protobuf's encoding"
        raise InvalidInputError(message, "BAD_REQUEST") from None
    check_fields(request, limits)
    return rpc.arguments(request)


def from_json(rpc: Rpc, body: bytes, limits: InputLimits) -> dict[str, Any]:
    """Its values were counted as it arrived."""
    spend(2 * len(body))
    check_fields(request := _parsed_json(rpc, body), limits)
    return rpc.arguments(request)


def _parsed_json(rpc: Rpc, body: bytes) -> Message:
    text, kind = body.strip() or b"{}", rpc.descriptor.input_type
    try:
        if text.startswith(b"{"):
            return json_format.Parse(text, rpc.request_class())
        cause = "it must be a JSON object"
    except (json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        cause = excerpt(str(error), 400)
        if unknown := re.match(r'Message type "\S+" has no field named "(.*)" at', str(error)):
            cause = (
                f"unknown field {quoted(unknown[1])}; {suggest(unknown[1], kind.fields_by_name)}"
            )
    raise InvalidInputError(f"the body is not a {kind.name}: {cause}", "BAD_JSON")
