"""The names under which one speaker's tools are offered to its model."""

import re
from collections.abc import Iterator
from itertools import count

from nextspeaker.base.log import logger

_LONGEST = 64


class ToolNames:
    """A name is never given to a second tool, even when the first has gone.

    A server's list can change between a model's call and its running, and the call must still
    reach the tool that the model meant.
    """

    def __init__(self) -> None:
        self._given: dict[tuple[str, str], str] = {}

    def name_for(self, entry: str, own_name: str) -> str:
        if (entry, own_name) not in self._given:
            plain, taken = plain_name(own_name), set(self._given.values())
            name = next(it for it in _candidates(entry, plain) if it not in taken)
            if name != plain[:_LONGEST]:
                logger().warning("two tools have one name", entry=entry, tool=plain, renamed=name)
            self._given[entry, own_name] = name
        return self._given[entry, own_name]


def plain_name(own_name: str) -> str:
    """With only the characters that model servers accept."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", own_name)


def _candidates(entry: str, name: str) -> Iterator[str]:
    yield name[:_LONGEST]
    yield (prefixed := f"{entry}_{name}"[:_LONGEST])
    for number in count(2):
        yield f"{prefixed[: _LONGEST - len(str(number)) - 1]}_{number}"
