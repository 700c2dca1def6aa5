"""One backoff for all who call a server, so that a crowd does not retry as so many individuals.

Each caller keeps its own retries. A try only asks here first, and may be turned away unsent.
"""

from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from time import monotonic

from nextspeaker.base.askers import Asker, asker
from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.base.gate import Gate
from nextspeaker.base.log import logger

_FORGET_SECONDS = 120  # by then, every conversation that paused has been resumed
_MOST_SUSPECTS = 100_000


class TurnedAwayError(Exception):
    def __init__(self, cause: str, retry_after: float) -> None:
        super().__init__(f"it is failing other calls ({cause}), so this one was not sent")
        self.retry_after = retry_after


class _Trouble:
    """What is known of a target that has failed lately.

    An asker whose last call failed is a suspect: its request may be the cause. Suspects have a gate
    of their own, so however often they fail again, they hold up only each other.
    """

    def __init__(self, delay: float, longest_wait: float) -> None:
        self.for_suspects, self.for_others = Gate(delay, longest_wait), Gate(delay, longest_wait)
        self.suspects: OrderedDict[Asker, None] = OrderedDict()
        self.cause = ""
        self.forget_time = 0.0

    @property
    def is_over(self) -> bool:
        has_queue = self.for_suspects.has_queue or self.for_others.has_queue
        return monotonic() > self.forget_time and not has_queue

    def gate_for(self, who: Asker) -> Gate:
        return self.for_suspects if who in self.suspects else self.for_others


class Backoff:
    """A target is what fails as one: a model, a remote speaker or a tool."""

    def __init__(self, longest_wait: float, max_concurrent: int | None = None) -> None:
        """A call is turned away at once if the server asks for more than `longest_wait` seconds."""
        self._longest_wait = longest_wait
        self._slots = FairSlots(max_concurrent)
        self._troubles: dict[Hashable, _Trouble] = {}

    @asynccontextmanager
    async def turn(self, target: Hashable, patience: float | None = None) -> AsyncIterator[float]:
        """Around one try. Gives the time that it began at, which is needed to report on it.

        Raises TurnedAwayError. `patience` is the longest that it may wait at a gate.
        """
        who = asker.get()
        while True:
            if (trouble := self._trouble_of(target)) is not None:
                gate = trouble.gate_for(who)
                if not await gate.let_through(who.tenant, patience):
                    raise TurnedAwayError(trouble.cause, gate.retry_after)
            passed = monotonic()
            async with self._slots:
                if not self._has_shut_since(passed, target, who):
                    yield monotonic()
                    return

    def note_answer(self, target: Hashable, began: float) -> None:
        """The server is answering, though it may yet break off."""
        if trouble := self._troubles.get(target):
            trouble.gate_for(who := asker.get()).note_success(who.tenant, began)
            trouble.for_suspects.doubt_retry_after(began)

    def note_success(self, target: Hashable, began: float) -> None:
        """Or any failure that is no outage."""
        if trouble := self._troubles.get(target):
            self.note_answer(target, began)
            trouble.suspects.pop(asker.get(), None)

    def note_outage(
        self, target: Hashable, began: float, cause: str, *, delay: float, retry_after: float
    ) -> None:
        """Other tenants are shown the `cause`, so it must hold none of the server's words."""
        if (trouble := self._trouble_of(target)) is None:
            self._troubles = {key: it for key, it in self._troubles.items() if not it.is_over}
            trouble = self._troubles[target] = _Trouble(delay, self._longest_wait)
        trouble.cause = cause
        trouble.forget_time = max(trouble.forget_time, monotonic() + retry_after + _FORGET_SECONDS)
        trouble.for_suspects.note_failure(who := asker.get(), began, retry_after)
        if who in trouble.suspects:
            return
        trouble.suspects[who] = None
        if len(trouble.suspects) > _MOST_SUSPECTS:
            trouble.suspects.popitem(last=False)
        was_shut = trouble.for_others.is_shut
        trouble.for_others.note_failure(who, began, retry_after)
        if trouble.for_others.is_shut and not was_shut:
            logger().warning("several calls failed; holding back the rest", cause=cause)

    def is_troubled(self, target: Hashable) -> bool:
        return target in self._troubles

    def _trouble_of(self, target: Hashable) -> _Trouble | None:
        if (trouble := self._troubles.get(target)) and trouble.is_over:
            del self._troubles[target]
            return None
        return trouble

    def _has_shut_since(self, time: float, target: Hashable, who: Asker) -> bool:
        """A call may wait long for a slot."""
        if (trouble := self._troubles.get(target)) is None:
            return False
        gate = trouble.gate_for(who)
        return gate.shut_time > time and gate.holds(who.tenant)
