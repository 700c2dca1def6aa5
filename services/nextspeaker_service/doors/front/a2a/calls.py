"""JSON-RPC: reading a call and writing its results, in either version of the protocol.

The SDK's own dispatcher would log what users wrote, and send them the text of our bugs.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec
from a2a import types
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf import json_format
from google.protobuf.message import Error as ProtobufError
from google.protobuf.message import Message as Proto

from nextspeaker.api.hosting import excerpt, quoted, suggest
from nextspeaker.api.hosting.serving import spend
from nextspeaker_service.doors.front.a2a import version_0_3
from nextspeaker_service.doors.front.a2a.errors import RequestId

VERSIONS = ("1.0", "0.3")
NO_PUSH = "push notifications are not supported; subscribe to the task, or use a webhook"

_MOST_VALUES = 20_000
_STEPS_A_VALUE = 10
_PARAMS: dict[str, type[Proto]] = {
    "SendMessage": types.SendMessageRequest,
    "SendStreamingMessage": types.SendMessageRequest,
    "GetTask": types.GetTaskRequest,
    "ListTasks": types.ListTasksRequest,
    "CancelTask": types.CancelTaskRequest,
    "SubscribeToTask": types.SubscribeToTaskRequest,
    "GetExtendedAgentCard": types.GetExtendedAgentCardRequest,
}
# Neither of the SDK's readers promises one kind of error.
_UNREADABLE = (
    json_format.Error,
    ProtobufError,
    ValueError,
    TypeError,
    KeyError,
    OverflowError,
    RecursionError,
)


class Envelope(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    id: RequestId = None
    params: Any = None


class Call(NamedTuple):
    method: str  # as 1.0 names it
    params: Any
    as_json: Callable[[Proto], dict[str, Any]]  # for its result, or for each event of its stream


def envelope_in(body: bytes) -> Envelope:
    try:
        parsed = msgspec.json.decode(body.decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise errors.JSONParseError(f"the body is not JSON: {_cause(error)}") from None
    try:
        return msgspec.convert(parsed, Envelope)
    except msgspec.ValidationError as error:
        message = f"the body is not one JSON-RPC request: {_cause(error)}"
        raise errors.InvalidRequestError(message) from None


def call_in(envelope: Envelope, stated_version: str) -> Call:
    version = ".".join(stated_version.split(".")[:2]) or "0.3"
    _check_method(method := envelope.method, version)
    if not isinstance(params := {} if envelope.params is None else envelope.params, dict):
        raise errors.InvalidParamsError("params must be an object")
    _check_count(params)
    try:
        if version == "0.3":
            call = Call(*version_0_3.upgraded(method, params), version_0_3.as_json)
        else:
            request = json_format.ParseDict(params, _PARAMS[method](), ignore_unknown_fields=True)
            call = Call(method, request, _as_json)
    except _UNREADABLE as error:
        raise errors.InvalidParamsError(f"cannot read the params: {_cause(error)}") from None
    _check_required(call.params)
    return call


def _check_method(method: str, version: str) -> None:
    if version not in VERSIONS:
        message = f"A2A-Version is {quoted(version)}; this server speaks {' and '.join(VERSIONS)}"
        raise errors.VersionNotSupportedError(message)
    if "pushnotificationconfig" in method.lower():
        raise errors.PushNotificationNotSupportedError(NO_PUSH)
    if version == "0.3" and method in _PARAMS:
        message = f"{method} needs the header `A2A-Version: 1.0`; a request without it is 0.3"
        raise errors.VersionNotSupportedError(message)
    if method not in (known := version_0_3.METHODS if version == "0.3" else _PARAMS):
        message = f"A2A {version} has no method {quoted(method)}; {suggest(method, known)}"
        raise errors.MethodNotFoundError(message)


def _check_count(params: dict[str, Any]) -> None:
    """Protobuf converts JSON slowly, and every conversation would wait for it."""
    count, unopened = 0, list[Any]([params])
    while unopened:
        if isinstance(value := unopened.pop(), dict | list):
            if (count := count + len(value)) > _MOST_VALUES:
                message = f"the params hold over {_MOST_VALUES:,} values; send such data as a file"
                raise errors.InvalidParamsError(message)
            unopened += value.values() if isinstance(value, dict) else value
    spend(count * _STEPS_A_VALUE)


def _check_required(params: Proto) -> None:
    try:
        validate_proto_required_fields(params)
    except errors.InvalidParamsError as error:
        missing = ", ".join(it["field"] for it in (error.data or {})["errors"])
        raise errors.InvalidParamsError(f"missing or empty: {missing}") from None


def _as_json(result: Proto) -> dict[str, Any]:
    # A page must have every field, even an empty one, which ProtoJSON would leave out.
    is_page = isinstance(result, types.ListTasksResponse)
    empty = {"tasks": [], "nextPageToken": "", "totalSize": 0} if is_page else {}
    return empty | json_format.MessageToDict(result)


def _cause(error: Exception) -> str:
    return excerpt(str(error), 400)
