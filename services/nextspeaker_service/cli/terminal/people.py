"""Asking the person at the keyboard for what a conversation waits for."""

from dataclasses import dataclass, field
from typing import Any

from nextspeaker import Attachment, InvalidInputError, Waiting, WaitReason
from nextspeaker.api.hosting import InputLimits, excerpt
from nextspeaker.api.hosting.waits import Wait
from nextspeaker_service.cli.files import described, paths_in, read_attachments
from nextspeaker_service.cli.terminal.calls import whole_call
from nextspeaker_service.cli.terminal.forms import Form
from nextspeaker_service.cli.terminal.keyboard import Pipe, Terminal, tell
from nextspeaker_service.cli.terminal.seating import Seating
from nextspeaker_service.cli.terminal.words import YES_OR_NO, chosen, split_name

_HELP = """Type a message, and press Enter. Or:
  /NAME [message]   hand off to that speaker; Tab lists them
  /set NAME=VALUE   set a variable along with the next message
  /attach PATH      send a file along with the next message
  /approve [reason] let the tool call that is shown run
  /deny [reason]    refuse it; the model is told the reason
  /as SEAT          speak as another seat from now on
  /author NAME      say who is typing in this seat
  //message         say something that starts with a slash
  /quit             leave it waiting, as Ctrl-C and Ctrl-D do"""


@dataclass
class Answer:
    text: str = ""
    next: str = ""
    assignments: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)


@dataclass
class Verdict:
    approved: bool
    reason: str = ""


class Moved:
    """They took another seat, which is asked something else."""


class Person:
    """Whoever types. Any event interrupts `answer`, so what they have given so far is kept here."""

    def __init__(
        self, keyboard: Terminal | Pipe, seating: Seating, author: str, limits: InputLimits
    ) -> None:
        self._keyboard = keyboard
        self._author = author
        self._authors: dict[str, str] = {}  # by seat, where another has been named
        self._limits = limits
        self._asked: Waiting | None = None
        self._form: Form | None = None
        self._draft = Answer()
        self.seating = seating
        self.attachments: list[Attachment] = []  # until whoever sends them clears it

    def author_for(self, wait: Wait) -> str:
        """One author counts for one seat, so the operator's name goes on one reply to a group."""
        seating = self.seating
        has_signed = self._author in wait.signed_by and seating.has_floor(wait.waiting)
        default = "" if has_signed and seating.others else self._author
        return self._authors.get(seating.seat, default)

    async def answer(self, wait: Wait) -> Answer | Verdict | Moved | None:
        """None if the person leaves."""
        seating, waiting = self.seating, wait.waiting
        if waiting.reason is WaitReason.POST:
            seating.seat = seating.seat or waiting.speaker
        elif seating.others or not seating.seat:
            return await self._with_next(Answer(), waiting)
        if waiting != self._asked:
            self._asked, self._draft = waiting, Answer()
            self._form = Form(wait.form) if wait.form else None
            if seating.may_decide(waiting) or (wait.is_in_group and seating.others):
                self._keyboard.discard_typed()  # it was typed before the question could be read
            if self._author and not (self.author_for(wait) or wait.is_for_model):
                tell(
                    f"{self._author} has replied, and one author counts for one seat. "
                    f"To say who replies as {seating.seat}, type /author NAME"
                )
        answer = await self._read(waiting)
        self._draft = Answer()
        if isinstance(answer, Answer) and waiting.require_next and seating.has_floor(waiting):
            return await self._with_next(answer, waiting)
        return answer

    async def _with_next(self, answer: Answer, waiting: Waiting) -> Answer | None:
        menu = ", ".join(f"{number} {name}" for number, name in enumerate(waiting.allowed, 1))
        while not answer.next:
            line = await self._keyboard.read(f"Who is next? {menu}", "", waiting.allowed)
            if line is None or line.strip() == "/quit":
                return None
            answer.next = chosen(line.strip().removeprefix("/"), waiting.allowed)
            if not answer.next:
                tell(f"'{excerpt(line)}' is not a choice; choose from: {menu}")
        return answer

    async def _read(self, waiting: Waiting) -> Answer | Verdict | Moved | None:
        while (line := await self._keyboard.read(*self._prompt(waiting))) is not None:
            line, answer = line.strip(), None
            try:
                if not line.startswith("/") or line.startswith("//"):
                    answer = self._take_text(waiting, line.removeprefix("/"))
                elif handoff := split_name(line[1:], self.seating.targets(waiting)):
                    answer = self._take_handoff(waiting, *handoff)
                elif line == "/quit":
                    break
                else:
                    answer = self._take_command(waiting, line)
            except InvalidInputError as error:
                tell(f"Not taken: {error}")
            if answer:
                return answer
            if self.seating.due.waiting != waiting:
                return Moved()
        return None

    def _take_text(self, waiting: Waiting, text: str) -> Answer | Verdict | None:
        if self.seating.must_decide(waiting):
            if text.casefold() in YES_OR_NO:
                return Verdict(YES_OR_NO[text.casefold()])
            tell("Not decided. Type y or n, or /approve or /deny with a reason.")
            return None
        if self._form and self.seating.has_floor(waiting):
            if (data := self._form.take(text)) is None:
                return None
            self._draft.data = data
            return self._draft
        self._draft.text = text
        return self._draft if text or self._draft.next or self.attachments else None

    def _take_handoff(self, waiting: Waiting, name: str, text: str) -> Answer | Verdict | None:
        self.seating.move_to(waiting.speaker)
        self._draft.next = name
        if self._form and not text:
            tell(f"{name} is next, once the form is filled in.")
            return None
        return self._take_text(waiting, text)

    def _take_command(self, waiting: Waiting, line: str) -> Verdict | None:
        command, _, rest = line.partition(" ")
        rest = rest.strip()
        if command in ("/approve", "/deny"):
            return self._decide(waiting, Verdict(command == "/approve", rest))
        if command == "/set" and rest:
            self._draft.assignments.append(rest)
        elif command == "/as" and rest:
            self.seating.move_to(rest)
            self._draft.next = ""
        elif command == "/author" and rest and self.seating.others:
            self._authors[self.seating.seat] = rest
        elif command == "/attach" and rest:
            for file in read_attachments(paths_in(rest), self._limits, self.attachments):
                self.attachments.append(file)
                tell(f"{described(file)} goes with your next message.")
        else:
            refusal = "" if line == "/help" else f"Not sent: {excerpt(line)}\n"
            targets = ", ".join(self.seating.targets(waiting)) or "nobody"
            tell(f"{refusal}{_HELP}\nYou may hand off to: {targets}")
            if self.seating.may_decide(waiting):
                tell(whole_call(waiting))
        return None

    def _decide(self, waiting: Waiting, verdict: Verdict) -> Verdict | None:
        if self.seating.may_decide(waiting):
            self.seating.move_to(waiting.speaker)
            return verdict
        cause = f"only {waiting.speaker} may decide" if waiting.approval else "no call awaits that"
        calls = (it.waiting for it in self.seating.waits if self.seating.may_decide(it.waiting))
        if call := next(calls, None):
            cause = f"it is your turn; to see the call first, type /as {call.speaker}"
        tell(f"Not decided: {cause}.")
        return None

    def _prompt(self, waiting: Waiting) -> tuple[str, str, list[str]]:
        """The prompt, a line of help, and what Tab completes."""
        seating, seat = self.seating, self.seating.seat
        handoffs = [f"/{name} " for name in seating.targets(waiting)]
        moves = [f"/as {other}" for other in seating.others]
        moves += ["/author "] if seating.others else []
        commands = [*handoffs, *moves, "/set ", "/attach ", "/help", "/quit"]
        if seating.may_decide(waiting):
            commands = ["/approve ", "/deny ", *commands]
        if seating.must_decide(waiting):
            return f"{seat}: approve? (y/n)", "or /approve or /deny, with a reason", commands
        if seating.may_decide(waiting):
            return seat, f"to decide as {waiting.speaker}, type /approve or /deny", commands
        if (form := self._form) and seating.has_floor(waiting):
            return f"{seat}: {form.prompt}", form.help, [*form.choices, *commands]
        if seating.has_floor(waiting):
            fellows = {it.waiting.speaker for it in seating.waits} - {seat}
            choices = handoffs or [f"/as {it} " for it in seating.others if it in fellows]
            return seat, f"a message, or {''.join(choices[:6])}/help", commands
        if not seating.others:
            return seat, "it is not your turn; a message is kept, and takes no turn", commands
        awaited = waiting.speaker
        return seat, f"it is {awaited}'s turn; to take it, type /as {awaited}", commands
