"""What the runtime needs of a store. Any method raises UnavailableError if the database fails."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.views import Participant
from nextspeaker.search.index import Index
from nextspeaker.stores.coordination import Coordinator, Driver, Ownership
from nextspeaker.stores.records import (
    ApiKey,
    Census,
    Change,
    ConversationQuery,
    EventQuery,
    Listed,
    StoredGraph,
    StoredRequest,
)
from nextspeaker.stores.sql_feed import SqlFeed


class Store(Protocol):
    poll_seconds: float

    @property
    def index(self) -> Index: ...

    @property
    def feed(self) -> SqlFeed: ...

    async def close(self) -> None: ...

    async def ping(self) -> None:
        """Raise unless it could take a write now."""

    async def join(self, ownership: Ownership, driver: Driver) -> Coordinator:
        """Join the other engines on this store. Work goes to `driver` from now on."""

    async def append(self, changes: Sequence[Change]) -> None:
        """Store all of the changes durably, or raise ConflictError and store none.

        It is a conflict if a log has grown, or if a change's request is already recorded.
        """

    async def delete(self, address: Address, now: datetime) -> list[Address]:
        """Remove a conversation and all that descend from it, and say which those were.

        The feed tells of each, and no longer holds their labels.
        """

    async def erase_deleted(self, *, thoroughly: bool = False) -> None:
        """Wait until what was deleted is in no file of ours, or raise UnavailableError.

        It is erased soon even if nobody waits. A large file is rebuilt only if `thoroughly`.
        """

    async def ended_before(self, time: datetime, limit: int) -> list[Address]:
        """Children are left out, since they are deleted with their parents."""

    async def load(self, address: Address) -> State | None:
        """Raises NewerFormatError for a conversation that a later version has written to."""

    async def replace_snapshot(self, state: State, old: bytes | str) -> None:
        """Store this state's snapshot, unless the stored one is no longer `old`."""

    async def last_seqs(self, addresses: Collection[Address]) -> Mapping[Address, int] | None:
        """The last seq of each that exists, or None if no other process can have changed any."""

    async def read(self, address: Address, query: EventQuery) -> list[Event]: ...

    async def file(self, owner: Address, attachment_id: str, start: int, most: int) -> bytes | None:
        """At `most` so many of its bytes, from `start`."""

    async def participants(self, address: Address) -> list[Participant]: ...

    async def request_seq(self, address: Address, request_key: str) -> int | None:
        """The first event that this request stored, if it has been seen before."""

    async def last_requests(self, address: Address, prefix: str, count: int) -> list[StoredRequest]:
        """Of those whose keys start with `prefix`, the ones whose keys sort last, last first."""

    async def list_conversations(self, tenant: str, query: ConversationQuery) -> list[Listed]: ...

    async def count_conversations(self, tenant: str, query: ConversationQuery) -> int:
        """On all of its pages."""

    async def busiest_seats(self, tenant: str, limit: int) -> dict[str, int]:
        """By the key of a seat's name: how many conversations wait for it. The most come first."""

    async def count_running(self, tenant: str) -> int:
        """Children are not counted."""

    async def census(self, now: datetime) -> Census: ...

    async def tenants_due(self, now: datetime) -> list[str]:
        """Those that have a conversation that needs an engine now."""

    async def take_due(
        self, now: datetime, ownership: Ownership, limit: int, tenant: str | None = None
    ) -> list[State]:
        """Conversations that need an engine now. No other engine is given the same ones."""

    async def store_graph(self, tenant: str, graph: StoredGraph, name: str | None = None) -> None:
        """Keep this version, and with a `name`, make it the one that the name stands for.

        A plan that is already stored is never replaced. Its text and folder are.
        """

    async def stored_graph(self, tenant: str, version: str) -> StoredGraph | None: ...

    async def graph_names(self, tenant: str, name: str | None = None) -> dict[str, str]:
        """The version that each name, or just `name`, stands for."""

    async def add_key(self, key: ApiKey) -> None: ...

    async def keys(self, key_id: str | None = None) -> list[ApiKey]: ...

    async def remove_key(self, key_id: str) -> bool: ...
