"""Snapshots: a conversation's state, stored beside its log so that it need not be folded again.

The log is the truth, and a snapshot says which version of the fold made it.

- An older one is never interpreted. The log is folded again, and the new snapshot is written back.
- A newer one holds things that this code would drop if it wrote to the conversation. So the
  conversation is left alone, for a newer replica to serve.
"""

from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.base.log import logger
from nextspeaker.conversation.bindings_record import BindingsRecord
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.state import Address, State, blank_state
from nextspeaker.errors import NewerFormatError, NotFoundError, UnavailableError
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.reading import log_of

# Raise this with any change to State, to the fold, or to the events. Format 1's snapshots are 1.
SNAPSHOT_VERSION = 2


class _Snapshot(Struct, forbid_unknown_fields=True):
    version: int
    state: State


class _AnyVersion(Struct):
    """Version 1 is the bare state, with neither field."""

    version: int = 1
    state: msgspec.Raw = msgspec.Raw()


class _NotInLog(Struct):
    """What a fold cannot work out. Every version of State keeps these names."""

    tenant: str
    id: str
    create_time: datetime
    last_seq: int
    bindings: BindingsRecord | None = None
    traceparent: str = ""


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(_Snapshot).decode


def encode_snapshot(state: State) -> bytes:
    return _encode(_Snapshot(SNAPSHOT_VERSION, state))


async def restore(store: Store, snapshot: bytes | str) -> State | None:
    """None if the conversation was deleted while it was being folded again."""
    with suppress(msgspec.ValidationError):
        if (current := _decode(snapshot)).version == SNAPSHOT_VERSION:
            return current.state
    found = msgspec.json.decode(snapshot, type=_AnyVersion)
    if found.version >= SNAPSHOT_VERSION:
        raise NewerFormatError("conversation")
    try:
        state = await _refold(store, msgspec.json.decode(found.state or snapshot, type=_NotInLog))
    except NotFoundError:
        return None
    with suppress(UnavailableError):  # a store that takes no writes can still be read
        await store.replace_snapshot(state, snapshot)
    return state


async def restore_if_readable(store: Store, snapshot: bytes | str) -> State | None:
    """For a batch, in which one conversation from a newer version must not stop the rest."""
    try:
        return await restore(store, snapshot)
    except NewerFormatError:
        logger().warning("skipped a conversation that a newer nextspeaker wrote")
        return None


async def _refold(store: Store, kept: _NotInLog) -> State:
    state = blank_state(Address(kept.tenant, kept.id), kept.create_time, kept.bindings)
    async for event in log_of(store, replace(state, last_seq=kept.last_seq)):
        state = apply(state, event)
    return replace(state, traceparent=kept.traceparent)
