"""News between replicas, over LISTEN and NOTIFY.

NOTIFY takes a global lock at commit, so news is sent in batches, apart from any write. It may be
lost; readers poll as well.
"""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from nextspeaker.errors import UnavailableError
from nextspeaker.stores.coordination import News, Previewed
from nextspeaker.stores.postgres.database import Database

_BATCH_SECONDS = 0.01
_RESET_CHECK_SECONDS = 1
_MAX_BACKLOG = 50_000
_MAX_PAYLOAD_BYTES = 7_900  # PostgreSQL's limit is 8,000
_MAX_DELTA_LENGTH = 1_000  # JSON may take six bytes for each character

_NOTIFY = "SELECT pg_notify('nextspeaker', it) FROM jsonb_array_elements_text(%s::jsonb) AS it"

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(list[News]).decode


class Bus:
    def __init__(self, database: Database, hear: Callable[[News, str], None]) -> None:
        self._database = database
        self._hear = hear
        self._name = secrets.token_hex(4)
        self._backlog: deque[News] = deque(maxlen=_MAX_BACKLOG)
        self._filled = asyncio.Event()
        self.listening = asyncio.Event()

    def tell(self, news: News) -> None:
        self._backlog.append(news)
        self._filled.set()

    async def send(self) -> None:
        """One batch, as soon as there is news."""
        await self._filled.wait()
        await self.flush()
        await asyncio.sleep(_BATCH_SECONDS)

    async def flush(self) -> None:
        self._filled.clear()
        payloads = [f"{self._name}[{batch.decode()}]" for batch in self._batches()]
        if payloads:
            with suppress(UnavailableError):
                await self._database.rows(_NOTIFY, [_encode(payloads).decode()])

    async def listen(self) -> None:
        """Until the connection breaks, or the pool's are given up to look for the primary."""
        resets = self._database.resets
        async with self._database.failures(), await self._database.connect() as connection:
            await connection.execute("LISTEN nextspeaker")
            self.listening.set()
            while self._database.resets == resets:
                async for notification in connection.notifies(timeout=_RESET_CHECK_SECONDS):
                    self._receive(notification.payload)

    def _receive(self, payload: str) -> None:
        sender, bracket, rest = payload.partition("[")
        if sender != self._name:
            with suppress(ValueError):  # from a newer version
                for news in _decode(bracket + rest):
                    self._hear(news, sender)

    def _batches(self) -> Iterator[bytes]:
        batch = b""
        while self._backlog:
            for item in map(_encode, _in_pieces(self._backlog.popleft())):
                if batch and len(batch) + len(item) > _MAX_PAYLOAD_BYTES:
                    yield batch
                    batch = b""
                batch += b"," + item if batch else item
        if batch:
            yield batch


def _in_pieces(news: News) -> Iterator[News]:
    if not isinstance(news, Previewed) or len(text := news.delta.text) <= _MAX_DELTA_LENGTH:
        yield news
        return
    for start in range(0, len(text), _MAX_DELTA_LENGTH):
        delta = replace(news.delta, text=text[start : start + _MAX_DELTA_LENGTH])
        yield replace(news, delta=delta, offset=news.offset + start)
