"""Walking a graph's edges, in time linear in their number."""

from collections import deque
from collections.abc import Iterable, Mapping

Targets = Mapping[str, Iterable[str]]


def reach(targets: Targets, sources: Iterable[str]) -> dict[str, str | None]:
    """All who can be reached, sources too, each with who is before it on a shortest path."""
    before: dict[str, str | None] = dict.fromkeys(sources)
    frontier = deque(before)
    while frontier:
        source = frontier.popleft()
        for target in targets.get(source, ()):
            if target not in before:
                before[target] = source
                frontier.append(target)
    return before


def path_to(name: str, before: Mapping[str, str | None]) -> list[str]:
    path = [name]
    while (earlier := before[path[-1]]) is not None:
        path.append(earlier)
    return path[::-1]


def reverse(targets: Targets) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for source, names in targets.items():
        for target in names:
            sources.setdefault(target, []).append(source)
    return sources
