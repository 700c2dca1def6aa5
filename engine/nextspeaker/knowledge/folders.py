"""Collections that follow a folder.

Each is stored under no tenant, with the folder's real path as its name, so that all who run the
graph share one index. Before a search, the sizes and times of its files are looked at.
"""

import asyncio
import mimetypes
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.log import logger
from nextspeaker.base.text import printable, quoted
from nextspeaker.errors import InvalidInputError, RefusedError
from nextspeaker.knowledge.formats import media_type_of
from nextspeaker.knowledge.library import LONGEST_ID, Library, Upload
from nextspeaker.search.index import Collection, Index

_NO_TENANT = ""
_ALL = 2**31 - 1
_ASSETS = ("image/", "font/", "audio/", "video/", "text/css", "text/javascript")
_CLOCK_TICK_NANOSECONDS = 2 * 10**9  # on the coarsest file systems

_Stamp = tuple[int, ...]  # empty for a file so new that it could change and keep its times


@dataclass
class _Seen:
    """What this process last made of a folder."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    requests: int = 0
    answered: int = 0  # the requests that were made before the last finished look began
    collection: Collection | None = None
    files: dict[str, tuple[_Stamp, str]] = field(default_factory=dict)  # by id, with its digest


class Folders:
    def __init__(self, index: Index, library: Library, limits: InputLimits) -> None:
        self._index = index
        self._library = library
        self._limits = limits
        self._seen: defaultdict[str, _Seen] = defaultdict(_Seen)
        self._reported: set[tuple[Path, str]] = set()

    async def up_to_date(self, path: str) -> Collection | None:
        """None if it has no documents yet. Callers who wait together share one look."""
        seen = self._seen[path := await asyncio.to_thread(os.path.realpath, path)]
        request = seen.requests = seen.requests + 1
        async with seen.lock:
            if seen.answered < request:
                requests = seen.requests
                await self._follow(path, seen)
                seen.answered = requests
            return seen.collection

    async def drop_those_gone(self) -> None:
        """Or each deployment to a new path would leave a copy behind."""
        collections = await self._index.collections(_NO_TENANT)
        in_use = set(map(printable, self._seen))
        for collection in collections:
            if collection.name not in in_use and await _is_gone(collection.name):
                await self._index.drop_collection(collection)

    async def _follow(self, path: str, seen: _Seen) -> None:
        files = await asyncio.to_thread(_stamped, path)
        name = printable(path)
        collection = await self._library.collection(_NO_TENANT, name)
        stamps = {key: stamp for key, (_, stamp) in files.items()}
        is_as_seen = stamps == {key: stamp for key, (stamp, _) in seen.files.items()}
        if collection == seen.collection and is_as_seen and all(stamps.values()):
            return
        listed = await self._index.documents(collection, "", _ALL) if collection else []
        stored = {document.document_id: digest for document, digest in listed}
        for document_id in stored.keys() - files.keys():
            assert collection is not None
            await self._index.delete_document(collection, document_id)
        seen.collection = None  # until this look has finished
        seen.files = {key: it for key, it in seen.files.items() if key in files}
        for document_id, (file, stamp) in files.items():
            if not stamp or seen.files.get(document_id) != (stamp, stored.get(document_id)):
                digest = await self._put(name, document_id, file)
                seen.files[document_id] = ((), "") if digest is None else (stamp, digest)
        seen.collection = await self._library.collection(_NO_TENANT, name)

    async def _put(self, name: str, document_id: str, file: Path) -> str | None:
        """Gives the digest that is now stored, or None if it is worth trying again unchanged."""
        try:
            upload = await asyncio.to_thread(self._read, document_id, file)
            await self._library.put(_NO_TENANT, name, upload)
        except (InvalidInputError, OSError) as error:
            cause = (error.strerror if isinstance(error, OSError) else None) or str(error)
            await self._library.put_unreadable(_NO_TENANT, name, document_id, cause)
            if (file, cause) not in self._reported:
                self._reported.add((file, cause))
                logger().warning("skipped a file", file=printable(str(file)), cause=cause)
            return None if isinstance(error, OSError) else ""
        return await asyncio.to_thread(upload.digest)

    def _read(self, document_id: str, file: Path) -> Upload:
        if not (media_type := media_type_of(file.name)):
            raise InvalidInputError("it is not Markdown, text, HTML or PDF", "BAD_MEDIA_TYPE")
        self._limits.check_size("it", file.stat().st_size, "attachment_bytes")
        return Upload(document_id, file.read_bytes(), media_type)


def files_in(folder: str) -> list[tuple[str, Path]]:
    """Each file under it that is not hidden, after its id, which is its path from there."""
    top = Path(folder)
    found = _walk(top, frozenset()) if top.is_dir() else [top]
    names = ((it.name if it == top else it.relative_to(top).as_posix(), it) for it in found)
    return sorted((printable(name)[-LONGEST_ID:], file) for name, file in names)


def _walk(folder: Path, above: frozenset[str]) -> Iterator[Path]:
    """Links are followed, as mounted volumes are made of them, but never round a circle."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        entries = [it for it in os.scandir(folder) if not it.name.startswith((".", "~$"))]
    except OSError as error:
        if not above:
            raise
        logger().warning("skipped a folder", folder=printable(str(folder)), cause=error.strerror)
        return
    for entry in entries:
        if os.path.isdir(entry):
            yield from _walk(folder / entry.name, above | {real})
        elif os.path.isfile(entry) or not os.path.exists(entry):  # a broken link is to be named
            yield folder / entry.name


def _stamped(folder: str) -> dict[str, tuple[Path, _Stamp]]:
    """A folder that is missing is an error, and not a reason to forget its documents."""
    try:
        os.stat(folder)
        found = files_in(folder)
    except OSError as error:
        message = f"cannot read the folder {quoted(folder)}: {error.strerror}"
        raise RefusedError(message, "UNREADABLE_FOLDER") from None
    settled, stamped = time.time_ns() - _CLOCK_TICK_NANOSECONDS, dict[str, tuple[Path, _Stamp]]()
    for document_id, file in found:
        if media_type_of(file.name) or not (mimetypes.guess_type(file)[0] or "").startswith(
            _ASSETS
        ):
            with suppress(OSError):  # it has just been removed
                status = file.stat() if file.exists() else file.lstat()
                stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
                stamped[document_id] = file, stamp if status.st_ctime_ns < settled else ()
    return stamped


async def _is_gone(path: str) -> bool:
    return not await asyncio.to_thread(os.path.exists, path)
