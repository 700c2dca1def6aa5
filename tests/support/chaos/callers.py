"""Calls through whichever replica chance picks, as a careful client makes them."""

import asyncio
from collections import Counter

from nextspeaker import AbortedError, NextspeakerError, RefusedError, UnavailableError

_FIRST_TIMEOUT, _LONGEST_TIMEOUT = 0.5, 8


class Caller:
    def __init__(self, replicas, record, chance):
        self._replicas, self._record, self._chance = replicas, record, chance
        self.failures = Counter()  # by reason

    async def attempt(self, seconds, method, *args, **options):
        """Raises TimeoutError if it is not known what became of the call. None is a refusal."""
        try:
            async with asyncio.timeout(seconds):
                return await self._chance.choice(self._replicas).call(method, *args, **options)
        except (AbortedError, RefusedError):  # the conversation has moved on, or ended
            return None
        except NextspeakerError as error:
            self.failures[error.reason] += 1
            if not isinstance(error, UnavailableError):
                self._record.errors.append(f"{method.__name__}{args}: {error!r}")
            await asyncio.sleep(0.05)
            raise TimeoutError from error

    async def insist(self, method, *args, **options):
        """Until a server answers."""
        seconds = _FIRST_TIMEOUT
        while True:
            try:
                return await self.attempt(seconds, method, *args, **options)
            except TimeoutError as error:
                if not isinstance(error.__cause__, NextspeakerError):
                    seconds = min(2 * seconds, _LONGEST_TIMEOUT)  # the machine may just be slow
