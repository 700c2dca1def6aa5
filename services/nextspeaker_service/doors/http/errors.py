"""The engine's errors as HTTP responses."""

import math
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from nextspeaker import (
    ExhaustedError,
    GraphError,
    InvalidInputError,
    NextspeakerError,
    NotFoundError,
    UnauthenticatedError,
)
from nextspeaker.api.hosting import quoted, well_formed
from nextspeaker.api.hosting.serving import logger
from nextspeaker_service.wire.rpcs import RPCS
from nextspeaker_service.wire.statuses import code_of, internal_error

# Google's mapping from the canonical codes.
STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}
_STATUSES_BY_REASON = {"WRONG_METHOD": 405, "TOO_LARGE": 413}


def error_body(error: NextspeakerError) -> dict[str, Any]:
    body = {"code": code_of(error).name, "reason": error.reason, "message": well_formed(str(error))}
    problems = (
        {"problems": msgspec.to_builtins(error.problems)} if isinstance(error, GraphError) else {}
    )
    return {**body, "details": error.details, **problems}


def status_of(error: NextspeakerError) -> int:
    return _STATUSES_BY_REASON.get(error.reason) or STATUSES.get(code_of(error).name, 500)


def headers_of(error: NextspeakerError) -> dict[str, str]:
    if isinstance(error, ExhaustedError):
        return {"retry-after": str(math.ceil(error.retry_after))}
    return {"www-authenticate": "Bearer"} if isinstance(error, UnauthenticatedError) else {}


def error_response(error: NextspeakerError) -> JSONResponse:
    return JSONResponse(error_body(error), status_of(error), headers_of(error))


def as_known(error: Exception) -> NextspeakerError:
    """For a door that has begun to answer, or has errors of its own form. A bug is logged."""
    if isinstance(error, NextspeakerError):
        return error
    if isinstance(error, ClientDisconnect):
        return InvalidInputError("the body was cut off", "BAD_REQUEST")
    logger().error("call failed", exc_info=error)
    return internal_error()


def handle_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, NextspeakerError | ClientDisconnect):
        return error_response(as_known(error))
    if isinstance(error, HTTPException):
        response = error_response(no_route(request, error.status_code))
        response.headers.update(error.headers or {})
        return response
    return error_response(internal_error())  # which Starlette then raises, for the log


def no_route(request: Request, status: int) -> NextspeakerError:
    path = request.url.path
    if status == _STATUSES_BY_REASON["WRONG_METHOD"]:
        return InvalidInputError(f"{quoted(path)} does not take {request.method}", "WRONG_METHOD")
    if any(path == rpc.path for rpc in RPCS.values()):
        advice = "use CreateConversation, and GET /v1/conversations/ID/events"
        if path == RPCS["GetAttachment"].path:
            advice = "use GET /v1/conversations/ID/attachments/ID"
        return NotFoundError(f"a streaming call has no route; {advice}", "NO_ROUTE")
    return NotFoundError(f"there is nothing at {quoted(path)}", "NO_ROUTE")
