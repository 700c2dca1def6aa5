"""One tenant's caps. Running conversations are counted in the store; the rest, in this replica."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic

from nextspeaker import ExhaustedError
from nextspeaker_service.config.schema import TenantCaps

_SMALL_REQUEST_BYTES = 64 * 2**10
_RETRY_SECONDS = 1


class Quota:
    def __init__(self, caps: TenantCaps, count_running: Callable[[], Awaitable[int]]) -> None:
        self._caps = caps
        self._count_running = count_running
        self._watchers = 0
        self._upload_bytes = 0
        self._starting = 0
        self._started = 0
        self._one_started = asyncio.Event()
        self._paid_until = 0.0

    def take_request(self) -> None:
        """Each request costs 1/rate seconds, and a burst may borrow up to one second."""
        if not (rate := self._caps.requests_per_second):
            return
        time = monotonic()
        paid_until = max(self._paid_until, time) + 1 / rate
        if (early := paid_until - time - max(1, 1 / rate)) > 1e-6:
            raise self._exhausted("requests_per_second", early)
        self._paid_until = paid_until

    def take_upload(self, size: int, earlier: int = 0) -> None:
        """As a request grows from `earlier` bytes to `size`. A small one counts as nothing.

        It counts until the call is over. Every door runs each call in a task of its own.
        """
        if size <= _SMALL_REQUEST_BYTES:
            return
        held = earlier if earlier > _SMALL_REQUEST_BYTES else 0

        def give_back(_: object) -> None:
            self._upload_bytes -= size - held

        if (most := self._caps.max_upload_bytes) and self._upload_bytes - held >= most:
            raise self._exhausted("max_upload_bytes")
        call = asyncio.current_task()
        assert call
        self._upload_bytes += size - held
        call.add_done_callback(give_back)

    def check_room_to_watch(self) -> None:
        if self._watchers == self._caps.max_watchers:
            raise self._exhausted("max_watchers")

    @contextmanager
    def watching(self) -> Iterator[None]:
        self.check_room_to_watch()
        self._watchers += 1
        try:
            yield
        finally:
            self._watchers -= 1

    @asynccontextmanager
    async def starting(self) -> AsyncIterator[None]:
        """Around a write that sets a conversation running."""
        if most := self._caps.max_running:
            await self._wait_for_room(most)
        self._starting += 1
        try:
            yield
        finally:
            self._starting -= 1
            self._started += 1
            self._one_started.set()

    async def _wait_for_room(self, most: int) -> None:
        while True:
            started = self._started
            if (running := await self._count_running()) >= most:
                raise self._exhausted("max_running")
            # The count may or may not hold the writes that were under way while it was taken.
            if running + self._starting + self._started - started < most:
                return
            if self._started == started:
                self._one_started.clear()
                await self._one_started.wait()

    def _exhausted(self, cap: str, retry_after: float = _RETRY_SECONDS) -> ExhaustedError:
        message = f"the tenant is at its {cap} ({getattr(self._caps, cap):.12g}); try again shortly"
        return ExhaustedError(
            message, "QUOTA_EXCEEDED", cap=cap, retry_after=f"{retry_after + 0.0005:.3f}"
        )
