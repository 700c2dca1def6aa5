"""How the engines on one store share out work and news.

Safety needs none of it, only compare-and-append. This saves time, and calls made twice.
"""

import secrets
from typing import NamedTuple, Protocol, Self

from msgspec import Struct

from nextspeaker.conversation.events import Delta
from nextspeaker.conversation.state import Address, State

SERVERS = "servers"


class Ownership(NamedTuple):
    """Whose conversations an engine drives: the servers', its own, or with no `owner`, nobody's."""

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
    made_work: bool = False


class Wanted(Struct, tag=True, array_like=True):
    """Someone is watching for deltas; if `fresh`, they have missed the start."""

    address: Address
    fresh: bool


class Previewed(Struct, tag=True, array_like=True):
    """A delta, and how many characters of its attempt came before it."""

    address: Address
    delta: Delta
    offset: int


News = Changed | Wanted | Previewed


class Driver(Protocol):
    """An engine, as its coordinator sees it."""

    async def drive(self, state: State, deaths: int) -> None:
        """Until it needs no engine. `deaths`: activations that have died since its last event."""

    def hear(self, news: News, sender: str) -> None: ...


class Coordinator(Protocol):
    # If not, an engine drives what it makes runnable at once, and hears no news.
    is_shared: bool

    def tell(self, news: News) -> None:
        """Pass it to the other engines, soon, or never."""

    async def adopt(self, state: State) -> None:
        """Make a conversation this engine's own."""

    def drain(self) -> None:
        """Take no more work."""

    async def close(self) -> None: ...
