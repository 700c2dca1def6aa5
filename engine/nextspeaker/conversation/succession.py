"""Which speaker of a graph's new version each speaker of the old one becomes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nextspeaker.base.text import quoted
from nextspeaker.conversation.lineage import GraphChange, as_former, surviving_name
from nextspeaker.errors import InvalidInputError, RefusedError
from nextspeaker.plan.names import Roster
from nextspeaker.plan.plan import Plan


class Succession(NamedTuple):
    renames: dict[str, str]
    added: tuple[str, ...]
    removed: tuple[str, ...]


def succession(
    old: Plan, new: Plan, written: Mapping[str, str], earlier: Sequence[GraphChange]
) -> Succession:
    """A speaker that is not renamed is the one of the same name, however that is now spelt."""
    asked = _resolved(old, new, written)
    for name, target in asked.items():
        _check_rename(old, new, name, target, earlier)
    successors = {name: asked.get(name) or new.roster.find(name) for name in old.speakers}
    # A child's seat counts as added too, since a token may name it.
    old_seats = Roster(old.family_seats)
    child_seats = (it for it in new.family_seats if not (new.roster.find(it) or old_seats.find(it)))
    kept = set(successors.values())
    added = (*(name for name in new.speakers if name not in kept), *child_seats)
    for name in (*added, *(it for change in earlier for it in change.added)):
        if clash := new.roster.find(as_former(name)):
            cause = f"{quoted(clash)} is what a removed {quoted(name)} is called; use another name"
            raise _unsafe(cause, clash)
    return Succession(
        renames={name: it for name, it in successors.items() if it and it != name},
        added=added,
        removed=tuple(name for name, it in successors.items() if it is None),
    )


def speaks_alike(old: Plan, name: str, new: Plan, changes: Sequence[GraphChange]) -> bool:
    """Whether what a speaker said on `old` can stand as its word on `new`.

    A model's word is not a person's, whether it spoke alone, in a group or in a child.
    """
    if (successor := surviving_name(name, changes)) is None:
        return False
    was, now = old.speakers[name], new.speakers[successor]
    members = {surviving_name(it, changes) for it in was.members}
    if (was.kind, members, was.join) != (now.kind, set(now.members), now.join):
        return False
    if was.kind == "graph":
        return len(old.children[name].family_seats) == len(new.children[successor].family_seats)
    return all(speaks_alike(old, it, new, changes) for it in was.members)


def _resolved(old: Plan, new: Plan, written: Mapping[str, str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for spelling, wanted in written.items():
        name = old.roster.require(spelling, "speaker to rename")
        target = new.roster.require(wanted, "new name")
        if renames.setdefault(name, target) != target:
            raise InvalidInputError(f"{quoted(name)} is given two new names", "BAD_RENAMES")
        if other := next((it for it in renames if it != name and renames[it] == target), None):
            cause = (
                f"{quoted(other)} and {quoted(name)} cannot both become {quoted(target)}, "
                "since each would learn what only the other heard"
            )
            raise _unsafe(cause, name)
    return renames


def _check_rename(
    old: Plan, new: Plan, name: str, target: str, earlier: Sequence[GraphChange]
) -> None:
    """A person's token names its seats, and nothing here can take a token back."""
    if old.roster.find(target) == name:
        return
    others = [*old.speakers, *old.family_seats]
    for place, change in enumerate(earlier):
        given_up = (*change.renames, *change.removed)
        others += (it for it in given_up if surviving_name(it, earlier[place:]) != name)
    if Roster(others).find(target):
        cause = (
            f"{quoted(name)} cannot become {quoted(target)}: another speaker has had that name "
            f"here, and whoever reads as it would learn what only {quoted(name)} heard"
        )
        raise _unsafe(cause, name)
    if name in old.seats and new.roster.find(name):
        cause = (
            f"the seat {quoted(name)} cannot become {quoted(target)} while a new speaker takes its "
            "name, since its people's tokens would pass to that speaker"
        )
        raise _unsafe(cause, name)


def _unsafe(cause: str, speaker: str) -> RefusedError:
    return RefusedError(cause, "UNSAFE_RENAME", speaker=speaker)
