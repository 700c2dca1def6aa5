"""Which speakers are members of which groups. A group is a speaker of the kind `parallel`."""

from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.plan.names import Roster


class Groups:
    """A name that is unknown, repeated or a group's is left out. `group_checks` reports those."""

    def __init__(self, spec: GraphSpec, roster: Roster) -> None:
        written = {name: it.speakers for name, it in spec.speakers.items() if it.kind == "parallel"}
        self.members: dict[str, tuple[str, ...]] = {}  # by group
        self.of_member: dict[str, list[str]] = {}
        for group, spellings in written.items():
            found = dict.fromkeys(map(roster.find, spellings))
            self.members[group] = tuple(name for name in found if name and name not in written)
            for member in self.members[group]:
                self.of_member.setdefault(member, []).append(group)

    def states_of(self, name: str) -> list[str]:
        """Who has the floor while this speaker speaks: its groups, or else itself."""
        return self.of_member.get(name, [name])
