"""The speakers of a graph and of its children, and the names that a case calls them by."""

from collections.abc import Iterator
from typing import NamedTuple

from nextspeaker.plan.plan import Plan, Speaker

SEPARATOR = "/"

Place = tuple[str, ...]  # the graph speakers that lead down to a child


class Part(NamedTuple):
    place: Place
    name: str

    def __str__(self) -> str:
        return SEPARATOR.join([*self.place, self.name])


class Cast:
    def __init__(self, plan: Plan) -> None:
        self.plans = dict(_with_children((), plan))
        self.parts = [Part(at, name) for at, one in self.plans.items() for name in one.speakers]

    def speaker(self, part: Part) -> Speaker:
        return self.plans[part.place].speakers[part.name]

    def find(self, spelling: str) -> list[Part]:
        """`team/writer` is the writer in the child `team`.

        A bare name is the graph's own speaker, or else every child's of that name. But seats with
        one name are one person, at any depth.
        """
        named = [
            Part(place, name)
            for place, plan in self.plans.items()
            if (name := plan.roster.find(spelling))
        ]
        if named and not named[0].place:
            own, *others = named
            seats = [it for it in named if self.speaker(it).kind == "human"]
            return [own, *(it for it in others if own in seats and it in seats)]
        return named or [it for it in self.parts if str(it) == spelling]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(it.name for it in self.parts), *map(str, self.parts)]))


def _with_children(place: Place, plan: Plan) -> Iterator[tuple[Place, Plan]]:
    yield place, plan
    for name, child in plan.children.items():
        yield from _with_children((*place, name), child)
