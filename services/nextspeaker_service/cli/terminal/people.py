"""Asking the person at the keyboard for a waiting conversation's turn."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextspeaker import Waiting, WaitReason
from nextspeaker.api.hosting import excerpt, name_key, printable
from nextspeaker_service.cli.terminal.keyboard import Pipe, Terminal

_HELP = """Type a message, and press Enter. Or:
  /NAME [message]   hand off to that speaker; Tab lists them
  /set NAME=VALUE   set a variable along with the next message
  /as SEAT          speak as another seat from now on
  //message         say something that starts with a slash
  /quit             leave it waiting, as Ctrl-C and Ctrl-D do"""


@dataclass
class Answer:
    text: str = ""
    next: str = ""
    assignments: list[str] = field(default_factory=list)


class Person:
    """Whoever types. They have one seat, so that no line of theirs becomes another's turn."""

    def __init__(self, keyboard: Terminal | Pipe, seat: str, others: Sequence[str]) -> None:
        """`others` are the seats that they may move to. With no `seat`, they take the first due."""
        self._keyboard = keyboard
        self._others = others
        self._own_targets: set[str] = set()
        self.seat = seat

    def has_floor(self, waiting: Waiting) -> bool:
        return waiting.reason is WaitReason.POST and name_key(waiting.speaker) == name_key(
            self.seat
        )

    async def answer(self, waiting: Waiting) -> Answer | None:
        """None if the person leaves."""
        answer = Answer()
        if waiting.reason is WaitReason.POST:
            self.seat = self.seat or waiting.speaker
        elif self._others or not self.seat:
            return await self._with_next(answer, waiting)
        if not await self._read_message(waiting, answer):
            return None
        must_choose = waiting.require_next and self.has_floor(waiting)
        return await self._with_next(answer, waiting) if must_choose else answer

    async def _with_next(self, answer: Answer, waiting: Waiting) -> Answer | None:
        menu = ", ".join(f"{number} {name}" for number, name in enumerate(waiting.allowed, 1))
        while not answer.next:
            line = await self._keyboard.read(f"Who is next? {menu}", "", waiting.allowed)
            if line is None or line.strip() == "/quit":
                return None
            answer.next = _chosen(line.strip().removeprefix("/"), waiting.allowed)
            if not answer.next:
                tell(f"'{excerpt(line)}' is not a choice; choose from: {menu}")
        return answer

    async def _read_message(self, waiting: Waiting, answer: Answer) -> bool:
        while not (answer.text or answer.next):
            line = await self._keyboard.read(self.seat, *self._help(waiting))
            if line is None:
                return False
            line, targets = line.strip(), self._targets(waiting)
            if not line.startswith("/") or line.startswith("//"):
                answer.text = line.removeprefix("/")
            elif handoff := _split_name(line[1:], targets):
                answer.next, answer.text = handoff
                self._move_to(waiting.speaker)
            elif line.startswith("/set "):
                answer.assignments.append(line.removeprefix("/set ").strip())
            elif line.startswith("/as "):
                self._move_to(line.removeprefix("/as "))
            elif line == "/quit":
                return False
            else:
                refusal = "" if line == "/help" else f"Not sent: {excerpt(line)}\n"
                tell(f"{refusal}{_HELP}\nYou may hand off to: {', '.join(targets) or 'nobody'}")
        return True

    def _targets(self, waiting: Waiting) -> tuple[str, ...]:
        """Naming someone whom only the awaited seat can name is as good as `/as` that seat."""
        if self.has_floor(waiting):
            self._own_targets.update(waiting.allowed)
            return waiting.allowed
        return tuple(it for it in waiting.allowed if self._others and it not in self._own_targets)

    def _help(self, waiting: Waiting) -> tuple[str, list[str]]:
        """A line of help, and the commands that Tab completes."""
        handoffs = [f"/{name} " for name in self._targets(waiting)]
        commands = [*handoffs, *(f"/as {seat}" for seat in self._others), "/set ", "/help", "/quit"]
        if self.has_floor(waiting):
            return f"a message, or {''.join(handoffs[:6])}/help", commands
        if not self._others:
            return "it is not your turn; a message is kept, and takes no turn", commands
        return f"it is {waiting.speaker}'s turn; to take it, type /as {waiting.speaker}", commands

    def _move_to(self, spelling: str) -> None:
        seats = {name_key(seat): seat for seat in self._others}
        if name_key(spelling.strip()) == name_key(self.seat):
            return
        if seat := seats.get(name_key(spelling.strip())):
            self.seat, self._own_targets = seat, set()
        else:
            tell(f"You may speak as: {', '.join(self._others) or self.seat}")


def _split_name(line: str, names: tuple[str, ...]) -> tuple[str, str] | None:
    for name in sorted(names, key=len, reverse=True):
        head, rest = line[: len(name)], line[len(name) :]
        if name_key(head) == name_key(name) and not rest[:1].strip():
            return name, rest.strip()
    return None


def _chosen(line: str, names: tuple[str, ...]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    return (by_number | {name_key(name): name for name in names}).get(name_key(line), "")


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)
