"""The engine's errors as gRPC statuses, and back."""

from datetime import timedelta

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from nextspeaker import (
    AbortedError,
    AlreadyExistsError,
    ExhaustedError,
    GraphError,
    InvalidInputError,
    NextspeakerError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    Problem,
    RefusedError,
    UnauthenticatedError,
    UnavailableError,
)
from nextspeaker_protos.v1 import graphs_pb2
from nextspeaker_service.wire import values
from nextspeaker_service.wire.header_limits import token_too_large

_CODES: dict[type[NextspeakerError], grpc.StatusCode] = {
    InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    AlreadyExistsError: grpc.StatusCode.ALREADY_EXISTS,
    RefusedError: grpc.StatusCode.FAILED_PRECONDITION,
    AbortedError: grpc.StatusCode.ABORTED,
    OutOfRangeError: grpc.StatusCode.OUT_OF_RANGE,
    UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
    PermissionDeniedError: grpc.StatusCode.PERMISSION_DENIED,
    ExhaustedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
}
_ERRORS = {code: error for error, code in _CODES.items()}
_DETAILS_KEY = "grpc-status-details-bin"
_HEADERS_REFUSED = "metadata size exceeds"  # gRPC gives it the same code as a tenant's cap
_BODY_REFUSED = "message larger than max"  # and this too

# A status travels in the trailers, which clients start to refuse at 8 KiB.
_MAX_TEXT_BYTES = 1000
_MAX_PROBLEMS_BYTES = 2000


def internal_error() -> NextspeakerError:
    """All that a caller is told of a bug."""
    return NextspeakerError("the server failed; its log says why", "INTERNAL")


def code_of(error: NextspeakerError) -> grpc.StatusCode:
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return next(codes, grpc.StatusCode.INTERNAL)


def to_status(error: NextspeakerError) -> grpc.Status:
    status = status_pb2.Status(code=code_of(error).value[0], message=_clipped(str(error)))
    metadata = {key: _clipped(value) for key, value in error.details.items()}
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=error.reason, domain="nextspeaker", metadata=metadata)
    )
    if isinstance(error, ExhaustedError):
        delay = timedelta(seconds=error.retry_after)
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=delay))
    if isinstance(error, GraphError):
        found = graphs_pb2.CheckGraphResponse()
        for problem in sorted(error.problems, key=lambda problem: problem.severity):
            if found.ByteSize() < _MAX_PROBLEMS_BYTES:
                found.MergeFromString(_listed(problem))
        status.details.add().Pack(found)
    return rpc_status.to_status(status)


def from_rpc_error(error: grpc.aio.AioRpcError, target: str) -> NextspeakerError:
    info = error_details_pb2.ErrorInfo(reason=error.code().name)
    found = graphs_pb2.CheckGraphResponse()
    packed = (error.trailing_metadata() or grpc.aio.Metadata()).get(_DETAILS_KEY)
    if isinstance(packed, bytes):
        for detail in status_pb2.Status.FromString(packed).details:
            _ = detail.Unpack(info) or detail.Unpack(found)
    elif error.code() is grpc.StatusCode.UNAVAILABLE:
        return UnavailableError(f"cannot reach a server at {target}", "SERVER_UNREACHABLE")
    elif error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
        message = f"the server at {target} did not answer in time; the call may yet take effect"
        return UnavailableError(message, "DEADLINE_EXCEEDED")
    elif _HEADERS_REFUSED in (error.details() or ""):
        return token_too_large(f"it passes the limit on metadata at {target}")
    elif _BODY_REFUSED in (error.details() or ""):
        limits = "input_limits.attachment_bytes and message_bytes"
        return InvalidInputError(f"the request is too large for {limits} at {target}", "TOO_LARGE")
    if found.problems:
        return GraphError([values.from_message(problem, Problem) for problem in found.problems])
    kind = _ERRORS.get(error.code(), NextspeakerError)
    return kind(error.details() or info.reason, info.reason, **info.metadata)


def _listed(problem: Problem) -> bytes:
    listing = values.to_message(graphs_pb2.CheckGraphResponse.DESCRIPTOR, {"problems": [problem]})
    return listing.SerializeToString()


def _clipped(text: str) -> str:
    data = text.encode(errors="replace")
    return (
        text
        if len(data) <= _MAX_TEXT_BYTES
        else data[:_MAX_TEXT_BYTES].decode(errors="ignore") + "…"
    )
