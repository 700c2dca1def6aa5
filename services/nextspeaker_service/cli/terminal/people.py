"""Asking the person at the keyboard for a waiting conversation's turn."""

import sys
from dataclasses import dataclass, field

from nextspeaker import Waiting, WaitReason
from nextspeaker.api.hosting import excerpt, name_key, printable
from nextspeaker_service.cli.terminal.keyboard import Pipe, Terminal

_HELP = """Type a message, and press Enter. Or:
  /NAME [message]   hand off to that speaker; Tab lists them
  /set NAME=VALUE   set a variable along with the next message
  //message         say something that starts with a slash
  /quit             leave it waiting, as Ctrl-C and Ctrl-D do"""


@dataclass
class Answer:
    text: str = ""
    next: str = ""
    assignments: list[str] = field(default_factory=list)


async def ask(keyboard: Terminal | Pipe, waiting: Waiting) -> Answer | None:
    """None if the person leaves."""
    answer = Answer()
    if waiting.reason is WaitReason.POST and not await _ask_message(keyboard, waiting, answer):
        return None
    menu = ", ".join(f"{number} {name}" for number, name in enumerate(waiting.allowed, 1))
    while not answer.next and (waiting.require_next or waiting.reason is WaitReason.HANDOFF):
        line = await keyboard.read(f"Who is next? {menu}", "", waiting.allowed)
        if line is None or line.strip() == "/quit":
            return None
        answer.next = _chosen(line.strip().removeprefix("/"), waiting.allowed)
        if not answer.next:
            tell(f"'{excerpt(line)}' is not a choice; choose from: {menu}")
    return answer


async def _ask_message(keyboard: Terminal | Pipe, waiting: Waiting, answer: Answer) -> bool:
    commands = [f"/{name}" for name in waiting.allowed]
    help_line = f"a message, or {' '.join(commands[:6])} /help"
    while not (answer.text or answer.next):
        line = await keyboard.read(
            waiting.speaker, help_line, [*(f"{it} " for it in commands), "/set ", "/help", "/quit"]
        )
        if line is None:
            return False
        line = line.strip()
        if not line.startswith("/") or line.startswith("//"):
            answer.text = line.removeprefix("/")
        elif handoff := _split_name(line[1:], waiting.allowed):
            answer.next, answer.text = handoff
        elif line.startswith("/set "):
            answer.assignments.append(line.removeprefix("/set ").strip())
        elif line == "/quit":
            return False
        else:
            refusal = "" if line == "/help" else f"Not sent: {excerpt(line)}\n"
            tell(f"{refusal}{_HELP}\nYou may hand off to: {', '.join(waiting.allowed)}")
    return True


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
