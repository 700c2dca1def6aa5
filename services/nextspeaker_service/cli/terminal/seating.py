"""The one seat of the person at the keyboard, so that no line of theirs becomes another's turn.

While a group waits for seats, an operator is lent each of those in turn.
"""

from collections.abc import Sequence

from nextspeaker import Waiting, WaitReason
from nextspeaker.api.hosting import name_key
from nextspeaker.api.hosting.waits import Wait
from nextspeaker_service.cli.terminal.keyboard import tell


class Seating:
    def __init__(self, seat: str) -> None:
        """With no `seat`, they take the first that is due."""
        self.seat = seat
        self.others: Sequence[str] = ()
        self.waits: Sequence[Wait] = ()
        self._own_seat: str | None = None  # while they are in one that is lent
        self._own_targets: set[str] = set()

    def face(self, waits: Sequence[Wait], others: Sequence[str]) -> None:
        """Take up what is awaited now. `others` are the seats that they may move to."""
        is_news = [it.waiting for it in waits] != [it.waiting for it in self.waits]
        self.waits, self.others = waits, others
        if not is_news or (self._own_seat is not None and self._own_waits()):
            return
        if self._own_seat is not None:
            self.seat, self._own_seat = self._own_seat, None
        if others and self.seat not in others:  # a model that was handed back
            self.seat = ""
        due = self.due
        if others and _is_lendable(due) and not self.has_floor(due.waiting):
            self._own_seat, self.seat = self.seat, due.waiting.speaker

    @property
    def due(self) -> Wait:
        """Their own comes first, and a tool call before a post, as in `Conversation.waiting`."""
        return min(
            self._own_waits() or self.waits,
            key=lambda it: (not it.waiting.approval, not _is_lendable(it)),
        )

    def has_floor(self, waiting: Waiting) -> bool:
        return self._is_awaited(waiting) and not waiting.approval

    def must_decide(self, waiting: Waiting) -> bool:
        return self._is_awaited(waiting) and bool(waiting.approval)

    def may_decide(self, waiting: Waiting) -> bool:
        return bool(waiting.approval) and (self._is_awaited(waiting) or bool(self.others))

    def targets(self, waiting: Waiting) -> tuple[str, ...]:
        """Naming someone whom only the awaited seat can name is as good as `/as` that seat."""
        if self.has_floor(waiting):
            self._own_targets.update(waiting.allowed)
            return waiting.allowed
        return tuple(it for it in waiting.allowed if self.others and it not in self._own_targets)

    def move_to(self, spelling: str) -> None:
        seats = {name_key(seat): seat for seat in self.others}
        if name_key(spelling) == name_key(self.seat):
            return
        if seat := seats.get(name_key(spelling)):
            self.seat, self._own_targets = seat, set()
            if not any(it.is_in_group for it in self._own_waits()):
                self._own_seat = None
        else:
            tell(f"You may speak as: {', '.join(self.others) or self.seat}")

    def advice(self, waiting: Waiting) -> str:
        """How to act for the seat that is awaited, if they may."""
        if not self.others:
            return ""
        if waiting.approval:
            return "To decide, type /approve or /deny"
        return f"To take that turn, type /as {waiting.speaker}"

    def _own_waits(self) -> list[Wait]:
        return [it for it in self.waits if self._is_awaited(it.waiting)]

    def _is_awaited(self, waiting: Waiting) -> bool:
        is_own = name_key(waiting.speaker) == name_key(self.seat)
        return is_own and waiting.reason is WaitReason.POST


def _is_lendable(wait: Wait) -> bool:
    """A model's place belongs to whoever took it, who may be at another keyboard."""
    is_turn = wait.waiting.reason is WaitReason.POST and not wait.waiting.approval
    return is_turn and wait.is_in_group and not wait.is_for_model
