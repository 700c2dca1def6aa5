"""The engine's errors in OpenAI's form."""

from typing import Any

from openai.types import ErrorObject
from starlette.responses import JSONResponse

from nextspeaker import NextspeakerError
from nextspeaker.api.hosting import well_formed
from nextspeaker_service.doors.http.errors import headers_of, status_of

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# Clients look for these codes of OpenAI's own. Any other is our `reason`, in lower case.
_CODES = {"GRAPH_NOT_FOUND": "model_not_found", "TOKEN_INVALID": "invalid_api_key"}
_PARAMETERS = {"GRAPH_NOT_FOUND": "model", "WRONG_GRAPH": "model"}


def error_body(error: NextspeakerError) -> dict[str, Any]:
    status = _status(error)
    described = ErrorObject(
        message=well_formed(str(error)),
        type=_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error"),
        code=_CODES.get(error.reason, error.reason.lower()),
        param=_PARAMETERS.get(error.reason, error.details.get("field")),
    )
    return {"error": described.to_dict()}


def error_response(error: NextspeakerError) -> JSONResponse:
    return JSONResponse(error_body(error), _status(error), headers_of(error))


def _status(error: NextspeakerError) -> int:
    """The request was sound if a speaker failed, though gRPC counts it as a failed precondition."""
    return 502 if error.reason in ("SPEAKER_FAILED", "CRASH_LOOP") else status_of(error)
