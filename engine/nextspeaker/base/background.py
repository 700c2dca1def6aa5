"""Chores that go on for as long as an engine is open, whatever fails."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from nextspeaker.base.log import logger
from nextspeaker.errors import UnavailableError

_RETRY_SECONDS = 1


class Background:
    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []
        self._stopped = False

    def repeat(self, *chores: Callable[[], Awaitable[None]]) -> None:
        """Run each chore in a loop. Nothing sleeps between runs, so a chore must wait by itself."""
        self._tasks += [asyncio.create_task(self._repeat(chore)) for chore in chores]

    async def stop(self) -> None:
        self._stopped = True  # a database driver may turn the cancellation into its own error
        await cancel_all(*self._tasks)

    async def _repeat(self, chore: Callable[[], Awaitable[None]]) -> None:
        while not self._stopped:
            try:
                await chore()
            except UnavailableError as error:
                await wait_for_store(error)
            except Exception:
                logger().exception("a background chore failed")
                await asyncio.sleep(_RETRY_SECONDS)


async def cancel_all(*tasks: asyncio.Future[Any]) -> None:
    """Returns once all have stopped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def wait_for_store(error: UnavailableError) -> None:
    logger().error("store unavailable", cause=str(error))
    await asyncio.sleep(_RETRY_SECONDS)
