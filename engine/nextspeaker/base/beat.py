"""The beat that streamed text moves on, so that a process wakes once for all of its streams."""

import asyncio

# Waking up and sending a gRPC message each cost far more than a token, so tokens share them.
BEAT_SECONDS = 0.05
# Timers are rounded to milliseconds, and one that fired early would count as the beat before.
_MARGIN_SECONDS = 0.002


def current_beat(loop: asyncio.AbstractEventLoop) -> int:
    return int(loop.time() / BEAT_SECONDS)


def until_next_beat(loop: asyncio.AbstractEventLoop) -> float:
    return BEAT_SECONDS - loop.time() % BEAT_SECONDS + _MARGIN_SECONDS
