"""Attachments and documents on the wire: how large a request may be, and a file in pieces."""

from collections.abc import AsyncIterator

from msgspec.structs import asdict, replace

from nextspeaker import Attachment
from nextspeaker.api.hosting import InputLimits
from nextspeaker_protos.v1 import events_pb2
from nextspeaker_service.wire import values

_OTHER_FIELDS_BYTES = 128 * 1024  # ids, names and media types


def largest_with_attachments(limits: InputLimits, *, in_json: bool) -> int:
    """JSON holds bytes as base64, which takes four for every three."""
    data = -(-limits.attachment_bytes // 3) * 4 if in_json else limits.attachment_bytes
    return data + limits.message_bytes + limits.variables_bytes + _OTHER_FIELDS_BYTES


async def pieces_of(
    file: Attachment, data: AsyncIterator[bytes]
) -> AsyncIterator[events_pb2.Attachment]:
    yield events_pb2.Attachment(**asdict(replace(file, data=await anext(data, b""))))
    async for piece in data:
        yield events_pb2.Attachment(data=piece)


async def joined(pieces: AsyncIterator[events_pb2.Attachment]) -> Attachment:
    first, *rest = [piece async for piece in pieces]
    data = b"".join(piece.data for piece in (first, *rest))
    return replace(values.from_message(first, Attachment), data=data)
