"""Calls that hold much of a conversation in memory take turns, so that their sum is bounded."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from nextspeaker.errors import RefusedError

_LARGE_BYTES = 4 * 2**20
_AT_ONCE = 2  # and one for a tenant, so that there is room for another's


def check_reply(size: int, limit: int | None, instead: str) -> None:
    """`instead` is another way to get what was asked for."""
    if limit and size > limit:
        message = f"the reply would pass server.max_reply_bytes, which is {limit:,}"
        raise RefusedError(
            f"{message}; raise that, or {instead}", "REPLY_TOO_LARGE", limit="max_reply_bytes"
        )


class Load:
    """What one call holds. Once that is large, the call waits for its turn."""

    def __init__(self, take_turn: Callable[[], Awaitable[None]], reply_limit: int | None) -> None:
        self._take_turn: Callable[[], Awaitable[None]] | None = take_turn
        self._reply_limit = reply_limit
        self._held = 0

    async def hold(self, size: int) -> None:
        self._held += size
        if self._held > _LARGE_BYTES and (take_turn := self._take_turn):
            self._take_turn = None
            await take_turn()

    def check_reply(self, size: int, instead: str) -> None:
        check_reply(size, self._reply_limit, instead)


class LargeCalls:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._of_tenants: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def load(self, tenant: str, reply_limit: int | None) -> AsyncIterator[Load]:
        async with AsyncExitStack() as stack:

            async def take_turn() -> None:
                await stack.enter_async_context(self._of_tenants.setdefault(tenant, asyncio.Lock()))
                await stack.enter_async_context(self._turns)

            yield Load(take_turn, reply_limit)
