"""The engine's errors as HTTP responses."""

import math
from typing import Any

import msgspec
from starlette.responses import JSONResponse

from nextspeaker import ExhaustedError, GraphError, NextspeakerError
from nextspeaker.text import well_formed
from nextspeaker_service.statuses import code_of

# Google's mapping from the canonical codes.
_STATUSES = {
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
_CONTENT_TOO_LARGE = 413


def error_body(error: NextspeakerError) -> dict[str, Any]:
    body = {"code": code_of(error).name, "reason": error.reason, "message": well_formed(str(error))}
    problems = (
        {"problems": msgspec.to_builtins(error.problems)} if isinstance(error, GraphError) else {}
    )
    return {**body, "details": error.details, **problems}


def error_response(error: NextspeakerError) -> JSONResponse:
    body, headers = error_body(error), {}
    status = _CONTENT_TOO_LARGE if error.reason == "TOO_LARGE" else _STATUSES.get(body["code"], 500)
    if isinstance(error, ExhaustedError):
        headers["retry-after"] = str(math.ceil(error.retry_after))
    elif body["code"] == "UNAUTHENTICATED":
        headers["www-authenticate"] = "Bearer"
    return JSONResponse(body, status, headers)
