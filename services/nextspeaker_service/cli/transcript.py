"""Showing a conversation's events to a person, or to a program."""

import re
import sys
from itertools import cycle

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from nextspeaker import (
    Conversation,
    DecidedBy,
    Delta,
    Event,
    Handoff,
    HandoffRejected,
    Message,
    Paused,
    PauseReason,
    RejectReason,
    Resumed,
    SelectionFailed,
    Started,
)
from nextspeaker.text import counted, excerpt, printable
from nextspeaker_service import wire

_COLOURS = (
    "cyan", "magenta", "green", "blue", "yellow", "dark_orange", "medium_purple", "turquoise4",
    "hot_pink", "chartreuse4", "steel_blue", "light_salmon3", "orchid", "dark_khaki", "cadet_blue",
)  # fmt: skip
_INDENT = "  "
_MAX_WIDTH = 100
_UNREMARKABLE = (DecidedBy.HINT, DecidedBy.ONLY, DecidedBy.CLIENT)


class JsonLines:
    wants_deltas = True

    def show(self, event: Event) -> None:
        print(wire.to_json(wire.event_to_message(event)), flush=True)

    def note(self, text: str, style: str = "") -> None:
        """Stdout holds nothing but events."""

    def close(self, conversation: Conversation) -> None:
        pass


class Transcript:
    """What is said is always indented, so no message can pass for a name or one of our notes."""

    def __init__(self) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        # A pipe cannot take back the text of a failed attempt, so it gets whole messages.
        self.wants_deltas = sys.stdout.isatty()
        self._palette = cycle(_COLOURS)
        self._colours: dict[str, str] = {}
        self._preview: Delta | None = None  # with all the text shown so far
        self._column = 0
        self._repairing = False

    def show(self, event: Event) -> None:
        match body := event.body:
            case Delta():
                self._show_delta(body)
            case Message():
                self._show_message(body)
            case Started():
                self.note(f"{body.graph} · conversation {event.conversation_id}")
                if body.task:
                    self._heading("Task", "bold")
                    self._write(body.task.strip())
            case HandoffRejected():
                self._repairing = True
                self.note(f"✗ {_refusal(body)}. Allowed: {', '.join(body.allowed)}", "red")
            case Handoff():
                self._show_handoff(body)
            case SelectionFailed():
                self.note(f"select passed: {body.detail}", "yellow")
            case Paused():
                self.note(f"paused ({body.reason})", "yellow")
            case Resumed():
                self.note("resumed")

    def note(self, text: str, style: str = "dim") -> None:
        self._end_paragraph()
        self._console.print(Text(printable(text).replace("\n", " "), style))

    def close(self, conversation: Conversation) -> None:
        self.note("")
        usage = conversation.usage
        tokens = "about " * usage.estimated + counted(usage.total_tokens, "token")
        self.note(
            f"{_standing(conversation)} · {counted(conversation.turns, 'turn')} · {tokens}", "bold"
        )

    def _show_delta(self, delta: Delta) -> None:
        shown = self._preview
        if shown and (shown.turn, shown.attempt) != (delta.turn, delta.attempt):
            self.note("(that attempt is void)")
            shown = None
        if shown or delta.text:
            if shown is None:
                self._heading(delta.speaker)
            self._write(delta.text)
            text = shown.text + delta.text if shown else delta.text
            self._preview = Delta(
                speaker=delta.speaker, turn=delta.turn, attempt=delta.attempt, text=text
            )

    def _show_message(self, message: Message) -> None:
        shown = self._preview
        if shown and shown.turn == message.turn and message.text.startswith(shown.text):
            self._write(message.text[len(shown.text) :])
        else:
            self._heading(message.speaker)
            self._write(message.text or "…")
        self._end_paragraph()
        if message.truncated:
            self.note("(cut off)", "yellow")

    def _show_handoff(self, handoff: Handoff) -> None:
        if self._repairing:
            self.note(f"↳ repaired by {handoff.decided_by}: {handoff.next} speaks next", "yellow")
        elif handoff.decided_by not in _UNREMARKABLE:
            self.note(f"↳ no hint; {handoff.decided_by} picked {handoff.next}")
        self._repairing = False

    def _heading(self, name: str, style: str = "") -> None:
        if not style and name not in self._colours:
            self._colours[name] = next(self._palette)
        self.note("")
        self.note(name, style or f"bold {self._colours[name]}")

    def _write(self, text: str) -> None:
        """Indent, and on a terminal wrap, text that arrives in pieces."""
        width = min(self._console.width, _MAX_WIDTH) - 1 if self.wants_deltas else sys.maxsize
        room, out = max(width - len(_INDENT), 1), []
        for word in re.findall(r"\n| *[^ \n]+| +", printable(text).expandtabs(4)):
            if word == "\n":
                out.append(word)
                self._column = 0
                continue
            for part in chop_cells(word, room) if cell_len(word) > room else [word]:
                wraps = self._column and self._column + cell_len(part) > room
                lead = "\n" + _INDENT if wraps else "" if self._column else _INDENT
                shown = part.lstrip(" ") if wraps else part
                self._column = (0 if wraps else self._column) + max(cell_len(shown), 1)
                out += [lead, shown]
        print("".join(out), end="", flush=True)

    def _end_paragraph(self) -> None:
        if self._column:
            print(flush=True)
        self._column, self._preview = 0, None


Display = Transcript | JsonLines


def display_for(*, as_json: bool) -> Display:
    return JsonLines() if as_json else Transcript()


def failure_of(conversation: Conversation) -> str | None:
    """One line on the error that paused it, if one did."""
    paused = conversation.paused
    if paused is None or paused.reason is PauseReason.REQUESTED:
        return None
    return printable(paused.detail or paused.reason)


def _refusal(rejected: HandoffRejected) -> str:
    if rejected.reason is RejectReason.UNKNOWN_SPEAKER:
        return f"refused: {rejected.speaker} named '{excerpt(rejected.wanted)}', who is not here"
    return f"refused: {rejected.speaker} may not hand off to {rejected.wanted}"


def _standing(conversation: Conversation) -> str:
    if conversation.end_reason:
        return f"Ended: {conversation.end_reason}"
    if paused := conversation.paused:
        return f"Paused: {paused.reason}"
    if conversation.waiting:
        return f"Waiting for a handoff to one of {', '.join(conversation.allowed)}"
    return f"Running: {conversation.speaker} has the floor"
