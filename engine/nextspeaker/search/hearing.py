"""Who may find a message: the listeners that are indexed with it, and those that a search asks as.

A speaker finds what it heard, in any conversation that had a speaker of its name. But a parent
and its child may use one name for two speakers, so a child's names, seats aside, are its own.

A recalling speaker also finds what was public wherever the first seat had the same name as here,
such as "customer". So a support graph remembers what was said to the customer in a sales graph,
but not what was said about them in an internal one.
"""

from collections.abc import Iterable
from typing import NamedTuple

from nextspeaker.conversation.events import GraphChanged, Message
from nextspeaker.plan.names import name_key
from nextspeaker.plan.plan import Plan

# The key of a name holds neither a tab nor a line break.
_OF, _BETWEEN = "\t", "\n"
_PUBLIC = _OF  # marks what everyone heard, which a speaker who is added later hears too


class Room(NamedTuple):
    """Where a conversation takes place."""

    plan: Plan
    is_child: bool

    def everyone(self) -> str:
        names = dict.fromkeys([*self.plan.speakers, *self.plan.family_seats])
        return written([*map(self.listener, names), *self._beside_first_seat(), _PUBLIC])

    def audience_of(self, message: Message) -> str:
        return written(map(self.listener, [message.speaker, *message.audience]))

    def after(self, change: GraphChanged, heard_by: str) -> str:
        """The listeners of an older message, now that the change has led to this room's plan."""
        if _PUBLIC in (listeners := heard_by.split(_BETWEEN)[1:-1]):
            return self.everyone()
        renames = {listener(old): listener(new) for old, new in change.renames.items()}
        removed = set(map(listener, change.removed))
        return written(renames.get(it, it) for it in listeners if it not in removed)

    def recalls_as(self, speaker: str) -> tuple[str, ...]:
        return self.listener(speaker), *self._beside_first_seat()

    def listener(self, name: str) -> str:
        if self.is_child and name not in self.plan.family_seats:
            return listener(self.plan.name) + _OF + listener(name)
        return listener(name)

    def _beside_first_seat(self) -> list[str]:
        return [] if self.is_child else [_OF + listener(it) for it in self.plan.family_seats[:1]]


def listener(name: str) -> str:
    return name_key(name.strip())


def written(listeners: Iterable[str]) -> str:
    """One listener, written this way, is found inside many."""
    return _BETWEEN.join(["", *listeners, ""])
