"""Putting the files of this machine into a collection."""

import asyncio
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nextspeaker import Document, ExhaustedError, InvalidInputError
from nextspeaker.api.hosting import InputLimits, quoted
from nextspeaker.api.hosting.knowledge import files_in, media_type_of
from nextspeaker_service.cli.sources import Source


class File(NamedTuple):
    document_id: str
    path: Path


def files_at(paths: Sequence[str], prefix: str) -> list[File]:
    """A file's id is its name, or its path within the folder that was given."""
    files = []
    for path in paths:
        try:
            found = files_in(path)
        except OSError:  # it is skipped like any file, once reading it has failed in the same way
            found = [(path, Path(path))]
        files += [File(prefix + name, place) for name, place in found]
    return list(dict.fromkeys(files))


class Uploader:
    def __init__(
        self, source: Source, collection: str, media_type: str, limits: InputLimits
    ) -> None:
        self._source = source
        self._collection = collection
        self._media_type = media_type
        self._limits = limits
        self._added: dict[str, Path] = {}

    async def put(self, file: File) -> Document:
        """Raises InvalidInputError, with the cause, for a file that is to be skipped."""
        if other := self._added.get(file.document_id):
            cause = f"{other} has the same id, {quoted(file.document_id)}; add one with --prefix"
            raise InvalidInputError(cause, "DUPLICATE_DOCUMENT")
        data, media_type = self._read(file.path)
        while True:
            try:
                document = await self._source.put_document(
                    self._collection, file.document_id, data=data, media_type=media_type
                )
            except ExhaustedError as error:  # a large folder can pass the tenant's rate
                await asyncio.sleep(error.retry_after)
            except InvalidInputError as error:  # the caller names it by its path instead
                cause = str(error).removeprefix(f"cannot read {quoted(file.document_id)}: ")
                raise InvalidInputError(cause, error.reason) from None
            else:
                self._added[file.document_id] = file.path
                return document

    def _read(self, path: Path) -> tuple[bytes, str]:
        try:
            if stat.S_ISDIR((found := path.stat()).st_mode):
                os.listdir(path)  # for the cause
            if not stat.S_ISREG(found.st_mode):
                raise InvalidInputError("it is not a file", "UNREADABLE")
            if not (media_type := self._media_type or media_type_of(path.name)):
                cause = "it is not named as Markdown, text, HTML or PDF; --media-type can say which"
                raise InvalidInputError(cause, "UNREADABLE")
            self._limits.check_size("it", found.st_size, "attachment_bytes")
            return path.read_bytes(), media_type
        except OSError as error:
            raise InvalidInputError(str(error.strerror).lower(), "UNREADABLE") from None
