"""The one seat of the person at the keyboard, so that no line of theirs becomes another's turn."""

from collections.abc import Sequence

from nextspeaker import Waiting, WaitReason
from nextspeaker.api.hosting import name_key
from nextspeaker_service.cli.terminal.keyboard import tell


class Seating:
    def __init__(self, seat: str, others: Sequence[str]) -> None:
        """`others` are the seats that they may move to. With no `seat`, they take the first due."""
        self.seat = seat
        self.others = others
        self._own_targets: set[str] = set()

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
        else:
            tell(f"You may speak as: {', '.join(self.others) or self.seat}")

    def advice(self, waiting: Waiting) -> str:
        """How to act for the seat that is awaited, if they may."""
        if not self.others:
            return ""
        if waiting.approval:
            return "To decide, type /approve or /deny"
        return f"To take that turn, type /as {waiting.speaker}"

    def _is_awaited(self, waiting: Waiting) -> bool:
        is_own = name_key(waiting.speaker) == name_key(self.seat)
        return is_own and waiting.reason is WaitReason.POST
