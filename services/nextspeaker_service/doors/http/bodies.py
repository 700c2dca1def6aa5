"""Reading a request's body, and no more of it than the input limits leave room for."""

from typing import NamedTuple

from starlette.requests import Request

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import InputLimits
from nextspeaker_service.access.quotas import Quota
from nextspeaker_service.wire.files import largest_with_attachments
from nextspeaker_service.wire.rpcs import Rpc
from nextspeaker_service.wire.value_counts import JsonValues

_ESCAPED_BYTES = 6  # what JSON may take for one byte of text


class BodyLimit(NamedTuple):
    size: int
    follows_from: str  # the name of an input limit


def largest_body(rpc: Rpc, limits: InputLimits) -> BodyLimit:
    text_bytes = max(limits.message_bytes, limits.graph_bytes) + limits.variables_bytes
    with_text = _ESCAPED_BYTES * text_bytes
    with_files = largest_with_attachments(limits, in_json=True)
    if rpc.takes_a_document:
        return BodyLimit(with_text + _ESCAPED_BYTES * limits.attachment_bytes, "attachment_bytes")
    if "attachments" in rpc.operation.parameters and with_files > with_text:
        return BodyLimit(with_files, "attachment_bytes")
    return BodyLimit(with_text, "message_bytes")


async def body_of(request: Request, limit: BodyLimit, limits: InputLimits, quota: Quota) -> bytes:
    body, stated = bytearray(), int(request.headers.get("content-length", 0))
    if stated <= limit.size:
        values = JsonValues(limits)
        async for part in request.stream():
            quota.take_upload(len(body) + len(part), earlier=len(body))
            body += part
            if len(body) > limit.size:
                break
            values.add(part)
    if max(stated, len(body)) > limit.size:
        message = (
            f"the body is over {limit.size:,} bytes, far past input_limits.{limit.follows_from}"
        )
        raise InvalidInputError(message, "TOO_LARGE", limit=limit.follows_from)
    return bytes(body)
