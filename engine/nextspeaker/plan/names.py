"""When two spellings are the same name."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence

from nextspeaker.base.suggestions import listed, suggest
from nextspeaker.base.text import quoted
from nextspeaker.errors import InvalidInputError

END = "END"
EVERYONE = "*"
MAX_NAME_LENGTH = 64
END_KEYS = frozenset({"end", "terminate"})

_PIECE = 16 * MAX_NAME_LENGTH
_SEPARATOR = re.compile(r"\s+|\\_|[-_\u2010]")


def name_key(name: str) -> str:
    """Names are equal when their keys are.

    NFKD makes the same names equal as NFKC does, and keeps the key of a prefix a prefix of the key.
    """
    # The cost grows with the square of a run of accents, so a long text is taken in pieces.
    if not name.isascii():
        name = "".join([_folded(name[at : at + _PIECE]) for at in range(0, len(name), _PIECE)])
    return _SEPARATOR.sub(" ", name.lower())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def _key_of(spelling: str) -> str:
    """What is far too long to be a name is not read."""
    return name_key(spelling) if len(spelling := spelling.strip()) <= _PIECE else "\n"


class Roster:
    """A graph's speakers, in the order written, its teams, and the members of its groups."""

    def __init__(
        self,
        names: Iterable[str],
        teams: Mapping[str, Sequence[str]] | None = None,
        members: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._members_by_group = members or {}
        self.position = {name: index for index, name in enumerate(names)}
        self.by_key = {name_key(name.strip()): name for name in self.position}
        self._sorted_keys = sorted(self.by_key)
        self.teams = {team: self._team(members) for team, members in (teams or {}).items()}
        self._teams_by_key = {name_key(team.strip()): it for team, it in self.teams.items()}

    def _team(self, members: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            self.position if EVERYONE in members else filter(None, map(self.find, members))
        )

    def find(self, spelling: str) -> str | None:
        if spelling in self.position:
            return spelling
        return self.by_key.get(_key_of(spelling))

    def find_target(self, spelling: str) -> str | None:
        """Like `find`, for places where END may stand too."""
        return self.find(spelling) or (END if _key_of(spelling) in END_KEYS else None)

    def require(self, spelling: str, what: str = "speaker") -> str:
        """Like `find`, for a name that a caller gave."""
        if (name := self.find(str(spelling))) is None:
            message = f"unknown {what} {quoted(spelling)}; {suggest(str(spelling), self.position)}"
            raise InvalidInputError(message, "UNKNOWN_SPEAKER")
        return name

    def members(self, spelling: str) -> tuple[str, ...] | None:
        """Whom a speaker's name, a team's or "*" stands for. A speaker wins over a team."""
        if name := self.find(spelling):
            return (name,)
        if spelling == EVERYONE:
            return tuple(self.position)
        return self._teams_by_key.get(_key_of(spelling))

    def audience(self, spellings: Iterable[str]) -> tuple[str, ...]:
        """All whom these stand for, each once. An unknown name stands for nobody.

        A group hears through its members, so it stands for them too.
        """
        named = {name: None for it in dict.fromkeys(spellings) for name in self.members(it) or ()}
        within = (it for name in named for it in self._members_by_group.get(name, ()))
        return tuple(named | dict.fromkeys(filter(None, map(self.find, within))))

    @property
    def groups(self) -> list[str]:
        """The names that an audience may hold."""
        return [*self.position, *self.teams]

    def has_prefix(self, key: str) -> bool:
        index = bisect_left(self._sorted_keys, key)
        return index < len(self._sorted_keys) and self._sorted_keys[index].startswith(key)


def seat_among(seats: Sequence[str], spelling: str) -> str:
    """The seat that a caller named, or else the first. With neither, ""."""
    if not spelling:
        return next(iter(seats), "")
    if seat := Roster(seats).find(str(spelling)):
        return seat
    advice = f"choose from: {listed(seats)}" if seats else "this graph has none"
    raise InvalidInputError(f"{quoted(spelling)} is not a human seat; {advice}", "UNKNOWN_SPEAKER")
