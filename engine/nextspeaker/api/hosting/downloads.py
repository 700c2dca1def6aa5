"""GetAttachment for a server, which must not hold a whole file for each slow client."""

from collections.abc import AsyncIterator

from nextspeaker.api.engine import Engine
from nextspeaker.conversation.values import Attachment
from nextspeaker.stores.reading import data_of

__all__ = ["find_attachment", "pieces_of"]

_PIECE_BYTES = 256 * 1024
_READ_BYTES = 4 * _PIECE_BYTES  # a store must seek from a file's start for each read


async def find_attachment(
    engine: Engine, conversation_id: str, attachment_id: str, viewer: str = ""
) -> Attachment:
    """As `Engine.get_attachment`, but with no `data`."""
    return await engine._find_attachment(conversation_id, attachment_id, viewer)


async def pieces_of(engine: Engine, conversation_id: str, file: Attachment) -> AsyncIterator[bytes]:
    address = engine._address(conversation_id)
    for start in range(0, file.size, _READ_BYTES):
        data = await data_of(engine._runtime.store, address, file.id, start, _READ_BYTES)
        for offset in range(0, len(data), _PIECE_BYTES):
            yield data[offset : offset + _PIECE_BYTES]
