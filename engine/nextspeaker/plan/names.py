"""When two spellings are the same name."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence

END = "END"
EVERYONE = "*"
MAX_NAME_LENGTH = 64
END_KEYS = frozenset({"end", "terminate"})

_SEPARATOR = re.compile(r"\s+|\\_|[-_\u2010]")


def name_key(name: str) -> str:
    """Names are equal when their keys are.

    NFKD makes the same names equal as NFKC does, and keeps the key of a prefix a prefix of the key.
    """
    if not name.isascii():
        name = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    return _SEPARATOR.sub(" ", name.lower())


class Roster:
    """A graph's speakers, in the order written."""

    def __init__(
        self, names: Iterable[str], teams: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self.position = {name: index for index, name in enumerate(names)}
        self.by_key = {name_key(name.strip()): name for name in self.position}
        self._sorted_keys = sorted(self.by_key)
        self._teams = {name_key(team.strip()): members for team, members in (teams or {}).items()}
        self.groups = [*self.position, *(teams or ())]

    def find(self, spelling: str) -> str | None:
        if spelling in self.position:
            return spelling
        return self.by_key.get(name_key(spelling.strip()))

    def find_target(self, spelling: str) -> str | None:
        """Like `find`, for places where END may stand too."""
        return self.find(spelling) or (END if name_key(spelling.strip()) in END_KEYS else None)

    def members(self, spelling: str) -> list[str] | None:
        """Whom a speaker's name, a team's or "*" stands for. A speaker wins over a team."""
        if name := self.find(spelling):
            return [name]
        written = (
            [EVERYONE] if spelling == EVERYONE else self._teams.get(name_key(spelling.strip()))
        )
        if written is None:
            return None
        return list(self.position if EVERYONE in written else filter(None, map(self.find, written)))

    def has_prefix(self, key: str) -> bool:
        index = bisect_left(self._sorted_keys, key)
        return index < len(self._sorted_keys) and self._sorted_keys[index].startswith(key)
