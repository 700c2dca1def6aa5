"""Statistics that are kept apart by graph, and on request by version and by label."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from nextspeaker.analysis.stats import Stats
from nextspeaker.conversation.events import Event


class Split(NamedTuple):
    by_version: bool = False
    labels: tuple[str, ...] = ()  # their names


class Part(NamedTuple):
    graph: str
    version: str  # "" unless they are split by it
    labels: tuple[tuple[str, str | None], ...]  # None for a label that they lack


class SplitStats:
    """Feed it whole conversations, one after another."""

    def __init__(self, split: Split) -> None:
        self._split = split
        self._parts: defaultdict[Part, Stats] = defaultdict(Stats)
        self._first_used: dict[str, datetime] = {}  # by version
        self._part = Part("", "", ())  # of the conversation that is being fed
        self._counted_in: set[Part] = set()

    def add(self, event: Event) -> None:
        if started := event.started:
            labels = tuple((name, started.labels.get(name)) for name in self._split.labels)
            self._part = Part(started.graph, self._version(started.graph_version, event), labels)
            self._counted_in = {self._part}
        elif event.graph_changed and self._split.by_version:
            self._move_to(self._version(event.graph_changed.graph_version, event), event)
        self._parts[self._part].add(event)

    def in_order(self) -> dict[Part, Stats]:
        """By graph, then with the oldest version first, and then by label."""

        def place(part: Part) -> tuple[object, ...]:
            values = [(value is None, value) for _, value in part.labels]
            return part.graph, self._first_used.get(part.version), part.version, values

        used = (part for part, stats in self._parts.items() if stats.conversations)
        return {part: self._parts[part] for part in sorted(used, key=place)}

    def _move_to(self, version: str, event: Event) -> None:
        """A conversation counts once under each version that it has run on."""
        old, self._part = self._parts[self._part], self._part._replace(version=version)
        (new := self._parts[self._part]).carry_on_from(old)
        if old.is_copy(event):  # it was the fork's origin that ran there
            old.conversations -= 1
            self._counted_in.clear()
        new.conversations += self._part not in self._counted_in
        self._counted_in.add(self._part)

    def _version(self, version: str, event: Event) -> str:
        if not self._split.by_version:
            return ""
        self._first_used[version] = min(event.time, self._first_used.get(version, event.time))
        return version
