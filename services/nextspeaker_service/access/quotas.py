"""One tenant's caps. Running conversations are counted in the store; the rest, in this replica."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic

from nextspeaker import ExhaustedError
from nextspeaker.authoring.config.schema import TenantConfig
from nextspeaker.runtime.journal import NO_ROOM
from nextspeaker.stores import Store

_RETRY_SECONDS = 1


class Quota:
    def __init__(self, tenant: str, config: TenantConfig) -> None:
        self._tenant = tenant
        self.config = config
        self._watchers = 0
        self._starting = 0
        self._started = 0
        self._paid_until = 0.0

    def take_request(self) -> None:
        """Each request uses up its share of time, and a tenant may run a second ahead."""
        if not (rate := self.config.requests_per_second):
            return
        time = monotonic()
        paid_until = max(self._paid_until, time) + 1 / rate
        if (early := paid_until - time - max(1, 1 / rate)) > 1e-6:
            raise self._exhausted("requests_per_second", early)
        self._paid_until = paid_until

    @contextmanager
    def watching(self) -> Iterator[None]:
        if self._watchers == self.config.max_watchers:
            raise self._exhausted("max_watchers")
        self._watchers += 1
        try:
            yield
        finally:
            self._watchers -= 1

    @asynccontextmanager
    async def starting(self, store: Store) -> AsyncIterator[None]:
        """Around a call that may set a conversation running. Calls under way count already."""
        started = self._started
        running = await store.count_running(self._tenant)
        if running + self._starting + self._started - started >= (self.config.max_running or 0):
            token = NO_ROOM.set(self._exhausted("max_running"))
            try:
                yield
            finally:
                NO_ROOM.reset(token)
            return
        self._starting += 1
        try:
            yield
        finally:
            self._starting -= 1
            self._started += 1

    def _exhausted(self, cap: str, retry_after: float = _RETRY_SECONDS) -> ExhaustedError:
        message = f"the tenant is at its {cap} ({getattr(self.config, cap):g}); try again shortly"
        return ExhaustedError(
            message, "QUOTA_EXCEEDED", cap=cap, retry_after=f"{retry_after + 0.0005:.3f}"
        )
