"""How the engines on one store share out work and news.

Safety rests on compare-and-append alone. Coordination only saves time, and model calls made twice.
"""

import secrets
from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

from msgspec import Struct

from nextspeaker.conversation.events import Delta
from nextspeaker.conversation.state import Address, State

SERVERS = "servers"


class Ownership(NamedTuple):
    """Which conversations an engine drives.

    All servers share the owner "servers". An embedded engine has a random one, so it drives only
    what it started. An engine with no owner drives nothing.
    """

    owner: str

    @classmethod
    def of(cls, *, drives: bool, recovers: bool) -> Self:
        return cls("" if not drives else SERVERS if recovers else secrets.token_hex(8))

    @property
    def drives(self) -> bool:
        return bool(self.owner)

    @property
    def recovers(self) -> bool:
        return self.owner == SERVERS


class Changed(Struct, tag=True, array_like=True):
    """A log grew to `last_seq`, or with 0, was deleted."""

    address: Address
    last_seq: int
    runnable: bool = False
    sets_running: bool = False


class Wanted(Struct, tag=True, array_like=True):
    """Someone is watching for deltas; if `fresh`, they have missed the start."""

    address: Address
    fresh: bool


class Previewed(Struct, tag=True, array_like=True):
    """A delta, and how many characters of its attempt came before it."""

    address: Address
    delta: Delta
    offset: int
    graph_changes: int = 0  # how many its conversation had had
    restarts: int = 0  # how often its turn had been interrupted


News = Changed | Wanted | Previewed


class Driver(Protocol):
    """An engine, as its coordinator sees it."""

    async def drive(
        self, state: State, deaths: int, must_give_way: Callable[[], bool] | None = None
    ) -> None:
        """Drive a conversation until it waits, pauses or ends, or between turns, must give way.

        `deaths` is how many times an engine has died on it since its last event.
        """

    def hear(self, news: News, sender: str) -> None: ...


class Coordinator(Protocol):
    # True if work arrives as jobs, and news from other replicas. Otherwise an engine starts on
    # whatever it makes runnable at once.
    is_shared: bool

    def tell(self, news: News) -> None:
        """Pass it on to the other engines. It may be late, or lost."""

    async def adopt(self, state: State) -> None:
        """Make a conversation this engine's own."""

    def drain(self) -> None:
        """Take no more work."""

    async def close(self) -> None: ...
