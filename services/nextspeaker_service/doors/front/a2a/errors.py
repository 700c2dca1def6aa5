"""The engine's errors, and the protocol's own, as JSON-RPC errors."""

from typing import Any

from a2a.utils import errors as a2a
from a2a.utils.error_handlers import build_error_details
from starlette.responses import JSONResponse

from nextspeaker import NextspeakerError
from nextspeaker.api.hosting import well_formed
from nextspeaker_service.doors.http.errors import as_known, headers_of, status_of

RequestId = str | int | float | None

_BY_REASON: dict[str, type[a2a.A2AError]] = {
    "CONVERSATION_NOT_FOUND": a2a.TaskNotFoundError,
    "CONVERSATION_ENDED": a2a.UnsupportedOperationError,
}
# What is about the request itself goes under 200. Proxies and clients act on the other statuses.
_ABOUT_THE_REQUEST = (400, 409, 413)
_SERVER_DEFINED = -32000


def error_body(request_id: RequestId, error: Exception) -> dict[str, Any]:
    translated = error if isinstance(error, a2a.A2AError) else _translated(as_known(error))
    described = {
        "code": a2a.JSON_RPC_ERROR_CODE_MAP.get(type(translated), _SERVER_DEFINED),
        "message": well_formed(translated.message),
        "data": build_error_details(translated),
    }
    return {"jsonrpc": "2.0", "id": request_id, "error": described}


def error_response(request_id: RequestId, error: Exception) -> JSONResponse:
    if isinstance(error, a2a.A2AError):
        return JSONResponse(error_body(request_id, error))
    known = as_known(error)
    is_routine = known.reason in _BY_REASON or status_of(known) in _ABOUT_THE_REQUEST
    status = 200 if is_routine else status_of(known)
    return JSONResponse(error_body(request_id, known), status, headers_of(known))


def _translated(error: NextspeakerError) -> a2a.A2AError:
    kind: type[a2a.A2AError] = a2a.A2AError  # A2A has no code for a refused token, or for a cap
    if error.reason in _BY_REASON:
        kind = _BY_REASON[error.reason]
    elif status_of(error) in _ABOUT_THE_REQUEST:
        kind = a2a.InvalidParamsError
    elif status_of(error) >= 500:
        kind = a2a.InternalError
    return kind(str(error), {"reason": error.reason})
