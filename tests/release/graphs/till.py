"""The code that the recorded graphs name."""

import asyncio
import os

from nextspeaker import Reply, Turn


async def pay(amount: int, turn: Turn):
    """Pay an amount."""
    if str(amount) == os.environ.get("TILL_HANGS_AT"):
        await asyncio.Event().wait()
    return Reply(f"Paid {amount}, with key {turn.idempotency_key}.", variables={"paid": amount})


def greet(turn):
    return f"Hello from the till, after {len(turn.messages)} messages."
