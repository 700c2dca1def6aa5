"""A gate in front of a server that is failing. It is in one of three states.

open        Calls pass. It shuts when those of several askers fail with no success between.
shut        Calls wait, but for a probe now and then. If that fails, all are turned away.
returning   A probe has succeeded. Each beat lets twice as many pass as the last, if that many
            came. It shuts as an open one does.
"""

import asyncio
from contextlib import suppress
from time import monotonic

from nextspeaker.base.askers import Asker
from nextspeaker.base.fair_queues import FairQueue

# One or two that fail may be the cause themselves. That goes for askers, and for tenants.
_SEVERAL = 3
_LONGEST_BEAT = 0.5
_FEWEST_A_BEAT = 4
_DELAYS_BETWEEN_PROBES = 4  # at most, so that a server's return is noticed within a call's retries
_LONGEST_WITHOUT_PROBE = 60


class Gate:
    def __init__(self, delay: float, longest_wait: float) -> None:
        """`delay` is the wait for the first probe. No call waits out a longer `Retry-After` than
        `longest_wait`."""
        self._delay = delay
        self._longest_wait = longest_wait
        self._failing: set[Asker] = set()  # since the last success
        self._tenants: set[str] = set()  # whose calls have failed, unless it is open
        self._queue = FairQueue()
        self._timer: asyncio.TimerHandle | None = None
        self._between_probes = delay
        self._a_beat = _FEWEST_A_BEAT
        self._left = 0  # how many more may pass in this beat
        self._next_beat = 0.0
        self._asked_until = 0.0
        self.is_shut = False
        self.shut_time = 0.0  # when it last shut, or a probe failed

    @property
    def retry_after(self) -> float:
        """What is left of the wait that the server asked for."""
        return max(self._asked_until - monotonic(), 0)

    @property
    def has_queue(self) -> bool:
        return bool(self._queue.tenants)

    def holds(self, tenant: str) -> bool:
        return tenant in self._tenants or len(self._tenants) >= _SEVERAL

    async def let_through(self, tenant: str, patience: float | None) -> bool:
        """False if the call is turned away, or has waited for `patience` seconds."""
        if not self.holds(tenant) or (not self.has_queue and self._take_place()):
            return True
        if self.retry_after > self._longest_wait or (patience is not None and patience <= 0):
            return False
        if not self.has_queue:
            self._wake_at_next_beat()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                return await self._queue.wait(tenant)
        return False

    def note_success(self, tenant: str, began: float) -> None:
        if began < self.shut_time or (self._tenants and not self.holds(tenant)):
            return  # it says nothing of the calls that are held now
        self._failing.clear()
        self._asked_until = 0
        if self.is_shut:
            self.is_shut = False
            self._left, self._next_beat = self._a_beat, monotonic() + self._beat
            self._let_queue_in()

    def note_failure(self, asker: Asker, began: float, retry_after: float) -> None:
        time, was_held = monotonic(), self.holds(asker.tenant)
        self._asked_until = max(self._asked_until if self.is_shut else 0, time + retry_after)
        if not self.is_shut:
            if began >= self.shut_time:
                self._failing.add(asker)
            if len(self._failing) < _SEVERAL:
                return
            self._shut(time)
        elif was_held and began >= self.shut_time:
            self._between_probes = min(
                2 * self._between_probes, _DELAYS_BETWEEN_PROBES * self._delay
            )
            self.shut_time = time
            self._queue.turn_all_away()
        self._tenants.add(asker.tenant)
        due = max(self.shut_time + self._between_probes, self._asked_until)
        self._left, self._next_beat = 0, min(due, time + _LONGEST_WITHOUT_PROBE)
        if self.retry_after > self._longest_wait:
            self._queue.turn_all_away()

    def doubt_retry_after(self, began: float) -> None:
        """A call from elsewhere has succeeded, so that wait was asked of one request alone."""
        if self._asked_until and began >= self.shut_time:
            self._asked_until = 0
            if self.is_shut:
                self._next_beat = min(self._next_beat, monotonic() + self._between_probes)
                self._let_queue_in()

    @property
    def _beat(self) -> float:
        return self._between_probes if self.is_shut else min(self._delay, _LONGEST_BEAT)

    def _shut(self, time: float) -> None:
        self.is_shut, self.shut_time = True, time
        self._tenants = {it.tenant for it in self._failing} | {*self._queue.tenants}
        self._between_probes = self._delay
        # A rate limit lets much through, and starting from nothing each time would waste it.
        self._a_beat = max(self._a_beat // 4, _FEWEST_A_BEAT)

    def _take_place(self) -> bool:
        if (time := monotonic()) >= self._next_beat:
            if not (self.is_shut or self._left):
                self._a_beat *= 2
            self._left = 1 if self.is_shut else self._a_beat
            self._next_beat = time + self._beat
        if not self._left:
            return False
        self._left -= 1
        return True

    def _let_queue_in(self) -> None:
        while self.has_queue and self._take_place():
            self._queue.let_in(next(iter(self._queue.tenants)))
        if self.has_queue:
            self._wake_at_next_beat()

    def _wake_at_next_beat(self) -> None:
        if self._timer:
            self._timer.cancel()
        delay = self._next_beat - monotonic()
        self._timer = asyncio.get_running_loop().call_later(delay, self._let_queue_in)
