"""Putting documents into collections."""

import hashlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.base.off_loop import DOCUMENTS
from nextspeaker.base.text import byte_size, excerpt
from nextspeaker.knowledge import formats
from nextspeaker.search.index import Collection, Document, Index, NewPassage
from nextspeaker.search.terms import as_stored, terms_of, with_repeats_marked

LONGEST_ID = 512
_LONGEST_TITLE = 300
# More would be no quicker, given Python's lock, and would take threads that all else needs too.
_READ_AT_ONCE = 2


class Upload(NamedTuple):
    document_id: str
    content: bytes | str
    media_type: str
    title: str = ""

    def digest(self) -> str:
        data = self.content if isinstance(self.content, bytes) else self.content.encode()
        return hashlib.sha256(repr((self.media_type, self.title)).encode() + data).hexdigest()


class Library:
    def __init__(self, index: Index, after_put: Callable[[], None]) -> None:
        self._index = index
        self._after_put = after_put
        self._slots = FairSlots(_READ_AT_ONCE)

    async def collection(self, tenant: str, name: str) -> Collection | None:
        return next(iter(await self._index.collections(tenant, name)), None)

    async def put(self, tenant: str, name: str, upload: Upload) -> Document:
        """One that is stored already, just as it is, is left alone."""
        async with self._slots:
            digest = await DOCUMENTS.run(upload.digest)
            stored, stored_digest = await self._stored(tenant, name, upload.document_id)
            if stored and stored_digest == digest:
                return stored
            document, passages = await DOCUMENTS.run(_split, name, upload)
            await self._index.put_document(tenant, document, digest, passages)
        self._after_put()
        return document

    async def put_unreadable(self, tenant: str, name: str, document_id: str, cause: str) -> None:
        """It has no passages, and is listed with the cause as its warning."""
        document = replace(_blank(name, document_id), warning=f"skipped: {cause}")
        stored, _ = await self._stored(tenant, name, document_id)
        if not stored or stored.warning != document.warning:
            await self._index.put_document(tenant, document, "", ())

    async def _stored(
        self, tenant: str, name: str, document_id: str
    ) -> tuple[Document | None, str]:
        """With its digest."""
        if collection := await self.collection(tenant, name):
            for document, digest in await self._index.documents(collection, document_id, 1):
                if document.document_id == document_id:
                    return document, digest
        return None, ""


def _blank(collection: str, document_id: str) -> Document:
    return Document(collection=collection, document_id=document_id, update_time=datetime.now(UTC))


def _split(collection: str, upload: Upload) -> tuple[Document, list[NewPassage]]:
    content = upload.content
    contents = formats.read(content, upload.media_type)
    title = excerpt(upload.title, _LONGEST_TITLE) or contents.title or upload.document_id
    document = replace(
        _blank(collection, upload.document_id),
        title=title,
        media_type=upload.media_type,
        size=len(content) if isinstance(content, bytes) else byte_size(content),
        passages=len(contents.pieces),
        warning=contents.warning,
    )
    titles = list(dict.fromkeys(filter(None, (title, contents.title))))
    return document, [_passage(titles, piece) for piece in contents.pieces]


def _passage(titles: list[str], piece: formats.Piece) -> NewPassage:
    """A heading says what all of the text below it is about, so its words count twice."""
    heading = "\n".join([*titles, *piece.headings])
    terms = 2 * terms_of(heading) + terms_of(piece.text)
    return NewPassage(
        piece.location, heading, piece.text, as_stored(with_repeats_marked(terms)), len(terms)
    )
