"""A stream of events, or of the feed, that outlives its connections."""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from time import monotonic
from typing import Any

from nextspeaker import Event, ExhaustedError, FeedItem, UnavailableError
from nextspeaker_protos.v1 import conversations_pb2, events_pb2
from nextspeaker_service.wire import values
from nextspeaker_service.wire.rpcs import RPCS, Rpc

# Gives None once a watch has reached its server, and then its messages.
Open = Callable[[Rpc, dict[str, Any]], AsyncGenerator[Any, None]]

_LONGEST_DELAY = 2
_HEALTHY_SECONDS = 10  # a watch that lasted so long was working, though it had nothing to say


async def resuming(
    open_stream: Open, rpc: Rpc, fields: dict[str, Any], patience: float
) -> AsyncGenerator[Event | FeedItem, None]:
    """If no server was ever reached it fails at once; otherwise it tries for `patience` seconds."""
    attempts = defaultdict[str, _Attempts](_Attempts)  # by speaker, as members write side by side
    reached, lost_at = False, None
    while True:
        watching_since = math.inf
        try:
            async with aclosing(open_stream(rpc, fields)) as messages:
                async for message in messages:
                    reached = True
                    if message is None:
                        watching_since = monotonic()
                        continue
                    lost_at = None
                    if isinstance(message, conversations_pb2.FeedItem):
                        fields |= {"cursor": message.cursor}
                        yield values.from_message(message, FeedItem)
                        continue
                    if message.seq:
                        rpc = RPCS["WatchConversation"]
                        fields |= {
                            "conversation_id": message.conversation_id,
                            "after_seq": message.seq,
                        }
                    elif message.HasField("delta"):
                        attempts[message.delta.speaker].renumber(message.delta)
                    if event := values.event_from_message(message):
                        yield event
            return
        except (UnavailableError, ExhaustedError) as error:
            # All of a tenant's streams come back at once, which may be more than its rate.
            throttled = isinstance(error, ExhaustedError)
            if throttled and lost_at is None:
                raise
            if lost_at is None or monotonic() - watching_since > _HEALTHY_SECONDS:
                lost_at = monotonic()
            if not reached or (waited := monotonic() - lost_at) >= patience:
                raise
            for of_speaker in attempts.values():
                of_speaker.reconnected = True
            delay = _LONGEST_DELAY if throttled else min(0.05 + waited / 2, _LONGEST_DELAY)
            await asyncio.sleep(delay * random.uniform(0.1 if throttled else 0.5, 1))


class _Attempts:
    """A new stream starts a speaker's preview again, so it must void the old one."""

    def __init__(self) -> None:
        self.reconnected = False
        self._turn = self._attempt = self._shift = 0

    def renumber(self, delta: events_pb2.Delta) -> None:
        if delta.turn != self._turn:
            self._shift = 0
        elif self.reconnected:
            self._shift = self._attempt + 1 - delta.attempt
        delta.attempt += self._shift
        self._turn, self._attempt, self.reconnected = delta.turn, delta.attempt, False
