"""The words of a reply that a visitor has been given before it is stored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from nextspeaker.api.hosting.visits.values import Said, Withdrawn, Words
from nextspeaker.conversation.events import Delta


@dataclass(slots=True)
class _Open:
    id: str
    speaker: str
    attempt: int
    pieces: list[str]


class Drafts:
    """At most one is open, since a group's members are not previewed."""

    def __init__(self) -> None:
        self._open: _Open | None = None

    def extend(self, message_id: str, delta: Delta) -> Iterator[Words | Withdrawn]:
        text, draft = delta.text, self._open
        if draft and draft.id != message_id:
            yield from self.withdraw(has_failed=False)
        elif draft and draft.attempt != delta.attempt:
            # A new attempt starts by giving again what the turn's earlier replies said.
            if text.startswith(given := "".join(draft.pieces)):
                draft.attempt, text = delta.attempt, text.removeprefix(given)
            else:
                yield from self.withdraw(has_failed=True)
        if text:
            self._open = self._open or _Open(message_id, delta.speaker, delta.attempt, [])
            self._open.pieces.append(text)
            yield Words(message_id, delta.speaker, text)

    def complete(self, said: Said) -> Iterator[Said | Withdrawn]:
        if self._open and self._open.id == said.id:
            if said.rest.startswith(given := "".join(self._open.pieces)):
                self._open, said = None, replace(said, rest=said.rest.removeprefix(given))
            yield from self.withdraw(has_failed=True)
        yield said

    def withdraw(self, *, has_failed: bool) -> Iterator[Withdrawn]:
        if draft := self._open:
            self._open = None
            yield Withdrawn(draft.id, draft.speaker, has_failed)
