"""GetAttachment as a download that no browser runs."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.wire.rpcs import RPCS

# A page could load any other type as a script, a style sheet or a document of its own.
_INERT_TYPES = frozenset(
    {"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf", "text/plain"}
)


async def download(gatekeeper: Gatekeeper, request: Request) -> Response:
    arguments = {**request.path_params, "viewer": request.query_params.get("viewer", "")}
    operation = RPCS["GetAttachment"].operation
    admitted = await gatekeeper.admit(request.headers)
    file, pieces = await admitted.download(operation, arguments)
    is_inert = file.media_type in _INERT_TYPES
    headers = {
        "content-type": file.media_type if is_inert else "application/octet-stream",
        "content-length": str(file.size),  # by which a client knows one that is cut short
        "content-disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    return StreamingResponse(pieces, headers=headers)
