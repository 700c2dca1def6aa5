"""Who is who across a conversation's changes of graph.

A stored event keeps the names of the version that it happened on. A name alone therefore does not
say who is meant: its speaker may have been renamed or removed since, and the name given to another.
Whatever compares an old name with a present one first passes one of them through this module.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.conversation.bindings_record import BindingsRecord
from nextspeaker.conversation.events import GraphChanged, Waiting
from nextspeaker.plan.names import Roster

_Value = TypeVar("_Value", bound=Struct)

# The fields of events that hold a speaker's name, several names, or another event.
NAME_FIELDS = frozenset({"speaker", "next", "target", "wanted", "member", "group", "viewer"})
NAMES_FIELDS = frozenset({"speakers", "members", "allowed", "audience", "cancelled"})
_HOLDING_FIELDS = frozenset({"body", "message", "waiting"})


class GraphChange(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """What a state keeps of the `GraphChanged` at `seq`."""

    seq: int
    turn: int
    previous_version: str
    renames: dict[str, str] = {}
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # Those of the previous version, for a fork from before the change. They are not in the log.
    bindings: BindingsRecord | None = None

    @classmethod
    def of(cls, seq: int, event: GraphChanged) -> Self:
        return cls(
            seq=seq,
            turn=event.turn,
            previous_version=event.previous_version,
            renames=event.renames,
            added=event.added,
            removed=event.removed,
        )

    def name_after(self, name: str) -> str | None:
        """None if that speaker is removed."""
        return None if name in self.removed else self.renames.get(name, name)

    def name_before(self, name: str) -> str | None:
        """None if that speaker is new."""
        if name in self.added:
            return None
        return next((old for old, new in self.renames.items() if new == name), name)


def since(seq: int, changes: Sequence[GraphChange]) -> Sequence[GraphChange]:
    return [change for change in changes if change.seq > seq]


def surviving_name(name: str, changes: Iterable[GraphChange]) -> str | None:
    """What a speaker from before these changes is called after them, unless it is removed."""
    for change in changes:
        if (after := change.name_after(name)) is None:
            return None
        name = after
    return name


def present_name(name: str, changes: Sequence[GraphChange]) -> str:
    """A removed speaker keeps its last name, but is marked once another has been given that."""
    for place, change in enumerate(changes):
        if (after := change.name_after(name)) is None:
            newcomers = Roster(it for later in changes[place:] for it in later.added)
            return as_former(name) if newcomers.find(name) else name
        name = after
    return name


def as_former(name: str) -> str:
    return f"{name.strip()} (former)"


def in_present_names(value: _Value, changes: Sequence[GraphChange]) -> _Value:
    """An event, or a part of one, from before these changes."""
    if not changes or (isinstance(value, Waiting) and value.child_id):
        return value  # a child's question has the child's names
    renamed: dict[str, Any] = {}
    for field in value.__struct_fields__:
        if field in NAME_FIELDS:
            renamed[field] = present_name(getattr(value, field), changes)
        elif field in NAMES_FIELDS:
            renamed[field] = tuple(present_name(it, changes) for it in getattr(value, field))
        elif field in _HOLDING_FIELDS:
            renamed[field] = in_present_names(getattr(value, field), changes)
    return replace(value, **renamed)
