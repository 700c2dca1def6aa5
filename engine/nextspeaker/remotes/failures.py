"""A call to another process that failed, and making it again."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from itertools import count
from time import monotonic
from typing import TypeVar

from nextspeaker.base.backoff import Backoff, TurnedAwayError
from nextspeaker.base.log import logger
from nextspeaker.base.text import excerpt
from nextspeaker.plan.plan import HttpEndpoint, Remote

# A longer wait is left to a pause, which holds no task and outlives a restart.
_LONGEST_WAIT = 10

_Result = TypeVar("_Result")


class RemoteError(Exception):
    """`cause` is in our words. What the other side `said` may quote anything, so no log has it."""

    def __init__(
        self, cause: str, said: str = "", *, outage: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(f"{cause}: {excerpt(said, 500)}" if said.strip() else cause)
        self.cause = cause
        self.outage = outage  # time may mend it
        self.retry_after = retry_after


class UnreachableError(RemoteError):
    """No connection was made, so the call has had no effect."""

    def __init__(self, why: str) -> None:
        super().__init__(f"cannot connect: {why}", outage=True)


def too_large(most_bytes: int) -> str:
    return f"its answer is too large: input_limits leave room for {most_bytes:,} bytes"


def too_slow(seconds: float) -> RemoteError:
    return RemoteError(
        f"no whole answer within its timeout of {seconds:g} s; it may yet take effect"
    )


class Retrier:
    """Calls again after an outage. All who call one remote back off together."""

    def __init__(self) -> None:
        self._backoff = Backoff(_LONGEST_WAIT)

    async def call(
        self,
        send: Callable[[], Awaitable[_Result]],
        remote: Remote | HttpEndpoint,
        who: str,
        until: float = math.inf,
    ) -> _Result:
        """No try starts later than `until`, which is a `monotonic` time.

        The last error is raised, with `who` failed in its message.
        """
        retries = remote.retries
        for tries in count(1):
            try:
                return await self._try(send, remote, until)
            except TurnedAwayError as unsent:
                error = RemoteError(str(unsent), outage=True, retry_after=unsent.retry_after)
            except RemoteError as failure:
                logger().warning("remote call failed", remote=who, cause=failure.cause, tries=tries)
                error = failure
            backoff = retries.delay * 2 ** (tries - 1) * random.uniform(0.75, 1.25)
            wait = max(error.retry_after, min(backoff, _LONGEST_WAIT))
            has_time = wait <= min(_LONGEST_WAIT, until - monotonic())
            if not (error.outage and tries <= retries.count and has_time):
                how_often = f" ({tries} tries)" if tries > 1 else ""
                error.args = (f"{who} failed{how_often}: {error}",)
                raise error
            await asyncio.sleep(wait)
        raise AssertionError("counting has no end")

    async def _try(
        self, send: Callable[[], Awaitable[_Result]], remote: Remote | HttpEndpoint, until: float
    ) -> _Result:
        backoff, patience = self._backoff, None if until == math.inf else until - monotonic()
        async with backoff.turn(remote, patience) as began:
            try:
                result = await send()
            except RemoteError as error:
                if error.outage:
                    delay, retry_after = remote.retries.delay, error.retry_after
                    backoff.note_outage(
                        remote, began, error.cause, delay=delay, retry_after=retry_after
                    )
                else:
                    backoff.note_success(remote, began)
                raise
            backoff.note_success(remote, began)
            return result
