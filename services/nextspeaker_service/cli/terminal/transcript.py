"""Showing a conversation's events to a person, or to a program."""

import json
import re
import sys
from contextlib import suppress
from itertools import cycle
from typing import Any

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from nextspeaker import (
    Approval,
    ApprovalDecided,
    Attachment,
    Conversation,
    DecidedBy,
    Delta,
    Event,
    Handoff,
    HandoffRejected,
    Interrupted,
    MemberReplied,
    Message,
    PostQueued,
    ReplyRejected,
    Retrieved,
    Role,
    Started,
    Summarized,
    ToolCalled,
    ToolReturned,
    Waiting,
)
from nextspeaker.api.hosting import counted, excerpt, printable, value_as_text
from nextspeaker.api.hosting.transcripts import findings_of, labels_as_text, place_of
from nextspeaker_service.cli.files import described
from nextspeaker_service.cli.terminal.calls import arguments_of, question_of
from nextspeaker_service.cli.terminal.remarks import SET_APART, remark_on
from nextspeaker_service.cli.terminal.standing import standing
from nextspeaker_service.wire import values

_COLOURS = (
    "cyan", "magenta", "green", "blue", "yellow", "dark_orange", "medium_purple", "turquoise4",
    "hot_pink", "chartreuse4", "steel_blue", "light_salmon3", "orchid", "dark_khaki", "cadet_blue",
)  # fmt: skip
_INDENT = "  "
_MAX_WIDTH = 100
_SAID = (Delta, Message, MemberReplied, PostQueued, ToolCalled, ToolReturned, ApprovalDecided)
_UNREMARKABLE = (
    DecidedBy.HINT,
    DecidedBy.ONLY,
    DecidedBy.CLIENT,
    DecidedBy.BACK,
    DecidedBy.TIMEOUT,
)


class JsonLines:
    wants_deltas = True
    is_transcript = False  # so it gets one log's events, as they come

    def show(self, event: Event) -> None:
        print(values.to_json(values.event_to_message(event)), flush=True)

    def note(self, text: str, style: str = "") -> None:
        """Stdout holds nothing but events."""

    def end_paragraph(self) -> None:
        pass

    def close(self, conversation: Conversation) -> None:
        pass


class Transcript:
    """What is said is always indented, so no message can pass for a name or one of our notes."""

    is_transcript = True

    def __init__(self) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        # A pipe cannot take back the text of a failed attempt, so it gets whole messages.
        self.wants_deltas = sys.stdout.isatty()
        self._palette = cycle(_COLOURS)
        self._colours: dict[str, str] = {}
        self._preview: Delta | None = None  # with all the text shown so far
        self._column = 0
        self._repairing = False
        self._started = False
        self._after_step = False
        self._asked = ""  # the id of the last approval
        self._questions: set[str] = set()  # of all, since a parent or a group repeats them
        self._children: dict[str, str] = {}  # by id: the speaker that each live one is
        self._within = ""  # the id of the conversation that was shown last

    def show(self, event: Event) -> None:
        """Events come in the order of a `TranscriptOrder`, so one speaker is shown at a time."""
        self._track_children(event)
        match body := event.body:
            case Delta():
                self._show_delta(body)
            case Message():
                self._show_message(body)
            case MemberReplied():
                self._show_message(body.message)
            case PostQueued():
                self._show_message(body.message)
                self.note("(queued for its next turn)")
            case Interrupted():
                self._show_interruption(body)
            case Started() if not self._started:
                self._show_start(event.conversation_id, body)
            case Waiting(approval=Approval() as call) if call.id not in self._questions:
                self.show_question(body)
            case ApprovalDecided():
                self._show_decision(body)
            case ReplyRejected():
                void = " (that attempt is void)" if self._preview and self._preview.text else ""
                cause = f": {body.detail}" if body.detail else ""
                self.note(f"✗ {body.speaker}'s reply does not fit its output{cause}{void}", "red")
            case Handoff():
                self._show_handoff(body)
            case ToolCalled() | ToolReturned() | Retrieved():
                self._show_step(body)
            case Summarized():
                shown = self._preview
                self.note(f"summarized up to event {body.through_seq}")
                if shown and not shown.text:  # a search has already put up the turn's heading
                    self._preview = shown
            case _:
                self._show_remark(body)

    def note(self, text: str, style: str = "dim") -> None:
        self.end_paragraph()
        self._console.print(Text(printable(text).replace("\n", " "), style))

    def close(self, conversation: Conversation) -> None:
        self.note("")
        usage = conversation.usage
        tokens = "about " * usage.estimated + counted(usage.total_tokens, "token")
        self.note(
            f"{standing(conversation)} · {counted(conversation.turns, 'turn')} · {tokens}", "bold"
        )

    def _track_children(self, event: Event) -> None:
        """A group's children take turns on the screen, so each return to one is marked."""
        own_id = event.conversation_id
        if started := event.child_started:
            self._children[started.conversation_id] = started.speaker
            self._within = started.conversation_id
        elif event.child_ended:
            self._children.pop(event.child_ended.conversation_id, None)
            self._within = own_id
        elif own_id != self._within and isinstance(event.body, _SAID):
            self._within = own_id
            if speaker := self._children.get(own_id):
                self.note("")
                self.note(f"├ {speaker} · conversation {own_id}")

    def _show_remark(self, body: object) -> None:
        if remark := remark_on(body):
            self._repairing |= isinstance(body, HandoffRejected)
            if isinstance(body, SET_APART):
                self._mark_unfinished()
                self.note("")
            self.note(*remark)

    def _show_start(self, conversation_id: str, started: Started) -> None:
        self._started = True
        self.note(f"{started.graph} · conversation {conversation_id}")
        if started.labels:
            self.note(f"labels {labels_as_text(started.labels)}")
        if started.forked_from:
            self.note(f"a fork of {started.forked_from} after event {started.forked_after_seq}")
        if started.task:
            self._heading("Task", "bold")
            self._write(started.task.strip())
        self._show_attachments(started.attachments)

    def _show_delta(self, delta: Delta) -> None:
        shown = self._preview_of(delta.speaker)
        if shown and shown.text and (shown.turn, shown.attempt) != (delta.turn, delta.attempt):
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
        if message.queued_posts and not (message.text or message.attachments):
            self.note("")  # its words were shown while it was queued
            self.note(f"what {message.speaker} queued is heard now")
            return
        shown = self._preview_of(message.speaker) if message.role is Role.AI else None
        if shown and shown.turn == message.turn and message.text.startswith(shown.text):
            self._write(message.text[len(shown.text) :])
        else:
            self._heading(message.speaker, author=message.author)
            self._write(message.text or ("" if message.attachments else "…"))
        self.end_paragraph()
        for source in message.sources:
            self.note(f"source [{source.number}] {place_of(source)}")
        if data := _data_beside_text(message):
            self.note(f"data {value_as_text(data)}")
        self._show_attachments(message.attachments)
        self._show_variables(message.variables)
        if message.audience:
            self.note(f"heard only by {', '.join(message.audience)}")
        if message.truncated:
            self.note("(interrupted)" if message.interrupted else "(cut off)", "yellow")
        if message.warning:
            self.note(f"! {message.warning}", "yellow")

    def _show_interruption(self, stopped: Interrupted) -> None:
        """No message follows it, so none of its words are kept."""
        shown = self._preview_of(stopped.speaker)
        if shown and shown.text:
            self.note("(interrupted; that attempt is void)", "yellow")
        else:
            self.note("")
            self.note(f"{stopped.speaker} was interrupted", "yellow")

    def _preview_of(self, speaker: str) -> Delta | None:
        if self._preview and self._preview.speaker != speaker:
            self._mark_unfinished()
        return self._preview

    def _mark_unfinished(self) -> None:
        """A member that fails or is cancelled may stop in mid-sentence."""
        if self._preview and self._preview.text and not self._after_step:
            self.note("(that attempt is void)")
        self.end_paragraph()

    def _show_step(self, step: ToolCalled | ToolReturned | Retrieved) -> None:
        """The turn goes on after it, under the same heading."""
        shown = self._preview_of(step.speaker)
        if not shown or shown.turn != step.turn:
            self._heading(step.speaker)
            shown = Delta(speaker=step.speaker, turn=step.turn, attempt=0)
        if isinstance(step, Retrieved):
            self.note(f"⌕ {findings_of(step)}")
        elif isinstance(step, ToolCalled):
            self.note(f"⚙ {excerpt(step.tool)} {excerpt(step.arguments)}")
        else:
            self.note(f"⚙ → {excerpt(step.result)}", "yellow" if step.is_error else "dim")
            self._show_attachments(step.attachments)
            self._show_variables(step.variables)
        self._preview, self._after_step = shown, True

    def show_question(self, waiting: Waiting) -> None:
        if waiting.approval and waiting.approval.id != self._asked:
            self._asked = waiting.approval.id
            self._questions.add(self._asked)
            self.note("")
            self.note(f"? {question_of(waiting)}", "bold yellow")
            if arguments := arguments_of(waiting.approval):
                print(arguments, flush=True)

    def _show_decision(self, decided: ApprovalDecided) -> None:
        who = f"{decided.speaker} ({decided.author})" if decided.author else decided.speaker
        tool = decided.tool or "the call"
        if decided.approved:
            self.note(f"✓ {who} approved {tool}", "green")
        elif decided.timed_out:
            self.note(f"✗ {who} did not decide in time, which denies {tool}", "red")
        else:
            self.note(f"✗ {who} denied {tool}", "red")
        self._write(decided.text)
        self._asked = ""
        self.end_paragraph()

    def _show_attachments(self, files: tuple[Attachment, ...]) -> None:
        for file in files:
            self.note(f"attached {described(file)} · {file.id}")

    def _show_variables(self, variables: dict[str, Any]) -> None:
        if variables:
            values = (
                f"{name} = {excerpt(value_as_text(value))}" for name, value in variables.items()
            )
            self.note(f"set {', '.join(values)}")

    def _show_handoff(self, handoff: Handoff) -> None:
        if self._repairing:
            self.note(f"↳ repaired by {handoff.decided_by}: {handoff.next} speaks next", "yellow")
        elif handoff.decided_by not in _UNREMARKABLE:
            self.note(f"↳ no hint; {handoff.decided_by} picked {handoff.next}")
        self._repairing = False

    def _heading(self, name: str, style: str = "", author: str = "") -> None:
        if not style and name not in self._colours:
            self._colours[name] = next(self._palette)
        self.note("")
        self.note(f"{name} ({author})" if author else name, style or f"bold {self._colours[name]}")

    def _write(self, text: str) -> None:
        """Indent, and on a terminal wrap, text that arrives in pieces."""
        if self._after_step and (text := text.lstrip("\n")):
            self._after_step = False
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

    def end_paragraph(self) -> None:
        if self._column:
            print(flush=True)
        self._column, self._preview = 0, None


Display = Transcript | JsonLines


def display_for(*, as_json: bool) -> Display:
    return JsonLines() if as_json else Transcript()


def _data_beside_text(message: Message) -> dict[str, Any]:
    """The text is the data's field `text`, or else its JSON, and need not be shown twice."""
    with suppress(ValueError, RecursionError):
        if message.data and json.loads(message.text) == message.data:
            return {}
    return {key: it for key, it in message.data.items() if (key, it) != ("text", message.text)}
