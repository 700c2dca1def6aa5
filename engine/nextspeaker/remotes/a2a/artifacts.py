"""Telling a task's new artifacts from those that earlier turns have said.

A task holds the artifacts of all its exchanges, and an agent may add to an old one or replace it.
What has been said is remembered as digests, so the log holds none of it twice.
"""

import zlib
from collections.abc import Callable, Sequence

from a2a.types import Artifact, Part

from nextspeaker.remotes.errand import TaskLostError
from nextspeaker.remotes.failures import RemoteError, too_large

_MOST_REMEMBERED = 16
_MOST_NEW = 1000
_BYTES_AROUND_A_PART = 64  # so that the room for an answer bounds their number too
_BETWEEN_ARTIFACTS = "\n\n"


class Artifacts:
    def __init__(
        self,
        said: Sequence[str],
        most_bytes: int,
        on_delta: Callable[[str], None],
        void_shown: Callable[[], None],
    ) -> None:
        """`said` is the `digests` of the turn before."""
        self._said = {name: int(it, 16) for name, it in (digest.split(":") for digest in said)}
        self._sums = dict(self._said)
        self._new: dict[str, list[Part]] = {}
        self._most_bytes = most_bytes
        self._bytes = 0
        self._on_delta = on_delta
        self._void_shown = void_shown
        self._shown: list[str] = []
        self._last_shown = ""  # the artifact whose text is at the end of what is shown

    @property
    def new(self) -> list[list[Part]]:
        """The parts of each, in the agent's order."""
        return list(self._new.values())

    @property
    def digests(self) -> tuple[str, ...]:
        return tuple(f"{name}:{it:x}" for name, it in self._sums.items())[-_MOST_REMEMBERED:]

    def update(self, artifact: Artifact, *, append: bool) -> None:
        name = _name_of(artifact)
        if not append and name in self._new:
            self._bytes -= _size_of(self._new[name])
            self._new[name] = []
        self._sums[name] = _sum_of(artifact.parts, self._sums.get(name, 0) if append else 0)
        self._add(name, artifact.parts)
        if not (append and name == self._last_shown):
            self._show_all()
        elif text := text_of(artifact.parts):
            self._shown.append(text)
            self._show(text)

    def replace_all(self, artifacts: Sequence[Artifact]) -> None:
        """From a whole task."""
        names = [_name_of(it) for it in artifacts]
        known = [place for place, name in enumerate(names) if name in self._said]
        # Once some are forgotten, an unknown one is old if it stands before one that is known.
        first_unknown = known[-1] if known and len(self._said) == _MOST_REMEMBERED else 0
        self._new, self._sums, self._bytes = {}, dict(self._said), 0
        for place, (name, artifact) in enumerate(zip(names, artifacts, strict=True)):
            if name in self._said or place >= first_unknown:
                self._sums[name] = _sum_of(artifact.parts)
                if parts := _unsaid(artifact.parts, self._said.get(name, 0)):
                    self._add(name, parts)
        self._show_all()

    def _add(self, name: str, parts: Sequence[Part]) -> None:
        self._new.setdefault(name, []).extend(parts)
        self._bytes += _size_of(parts)
        if self._bytes > self._most_bytes:
            raise TaskLostError(too_large(self._most_bytes))
        if len(self._new) > _MOST_NEW:
            raise TaskLostError(f"its answer has more than {_MOST_NEW:,} artifacts")

    def _show_all(self) -> None:
        texts = {name: text for name, parts in self._new.items() if (text := text_of(parts))}
        whole, shown = _BETWEEN_ARTIFACTS.join(texts.values()), "".join(self._shown)
        if not whole.startswith(shown):
            self._void_shown()
            shown = ""
        self._shown, self._last_shown = [whole], next(reversed(texts), "")
        self._show(whole.removeprefix(shown))

    def _show(self, text: str) -> None:
        try:
            self._on_delta(text)
        except RemoteError as too_long:
            raise TaskLostError(too_long.cause) from None


def text_of(parts: Sequence[Part]) -> str:
    """An artifact's text comes in chunks, which may end in mid-word."""
    return "".join(part.text for part in parts)


def _size_of(parts: Sequence[Part]) -> int:
    return sum(part.ByteSize() + _BYTES_AROUND_A_PART for part in parts)


def _name_of(artifact: Artifact) -> str:
    return f"{zlib.crc32(artifact.artifact_id.encode()):x}"


def _sum_of(parts: Sequence[Part], before: int = 0) -> int:
    """It goes on from the sum of earlier parts, and is the same however a text is cut up."""
    for part in parts:
        is_text = part.HasField("text")
        content = part.text.encode() if is_text else part.SerializeToString(deterministic=True)
        before = zlib.crc32(content, before)
    return before


def _unsaid(parts: Sequence[Part], said: int) -> Sequence[Part]:
    """Those after the parts that have been said, or all if the artifact has been replaced."""
    so_far = 0
    for count, part in enumerate(parts, 1):
        if (so_far := _sum_of([part], so_far)) == said:
            return parts[count:]
    return parts
