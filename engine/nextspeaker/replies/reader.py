"""Reading a reply as it arrives: what to show, and whom it names.

Text flows through four filters: reasoning, the echoed label, hints, and outer whitespace. Each
holds back only what it cannot judge yet. Deltas and the stored text come out of the same filters,
so the deltas add up to the text wherever the stream was cut.
"""

from nextspeaker.base.effort import spend
from nextspeaker.plan.names import Roster
from nextspeaker.plan.plan import Plan
from nextspeaker.replies.hint_filter import HintFilter
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.labels import LabelFilter
from nextspeaker.replies.reasoning import STEPS_A_CHARACTER, ReasoningFilter

BETWEEN_REPLIES = "\n\n"  # in the message of a turn that called tools


class ReplyReader:
    """Feed it a reply in pieces of any size, then call `finish`."""

    def __init__(
        self,
        speaker: str,
        roster: Roster | None,
        *,
        starts_in_reasoning: bool = False,
        is_exact: bool = False,
    ) -> None:
        """With no `roster`, hints are not read. Text that `is_exact` loses nothing but hints."""
        self._speaker = "" if is_exact else speaker
        self._roster = roster
        self._reasoning = None if is_exact else ReasoningFilter(starts_in_reasoning)
        self.restarts = 0  # how often a lone </think> voided what had been shown
        self._start_over()

    def _start_over(self) -> None:
        self._label = LabelFilter(self._speaker) if self._speaker else None
        self._hints = HintFilter(self._roster) if self._roster else None
        self._trim = _TrimFilter()
        self._shown: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._shown)

    @property
    def hint(self) -> Hint | None:
        return self._hints.hint if self._hints else None

    def feed(self, piece: str, *, last: bool = False) -> str:
        """The text that is now safe to show."""
        backlog = self._reasoning.backlog(last) if self._reasoning else 0
        backlog += self._hints.backlog() if self._hints else 0
        spend((backlog + len(piece)) * STEPS_A_CHARACTER)  # before anything changes
        text, was_reasoning = (
            self._reasoning.feed(piece, last) if self._reasoning else (piece, False)
        )
        if was_reasoning:
            self.restarts += bool(self._shown)
            self._start_over()
        if self._label:
            text = self._label.feed(text, last)
        if self._hints:
            text = self._hints.feed(text, last)
        if text := self._trim.feed(text):
            self._shown.append(text)
        return text

    def finish(self) -> str:
        return self.feed("", last=True)

    def cut_short(self) -> None:
        """Call before finishing a reply that was cut off in mid-thought, or in half a marker."""
        if self._reasoning:
            self._reasoning.is_cut_short = True
        if self._hints:
            self._hints.drop_unfinished_marker()


def reader_for(
    plan: Plan, speaker: str, *, starts_in_reasoning: bool = False, is_exact: bool = False
) -> ReplyReader:
    # A member's hint is ignored, but it is still no part of what the member says.
    roster = (
        plan.roster if plan.speakers[speaker].routing.hints or speaker in plan.members else None
    )
    return ReplyReader(speaker, roster, starts_in_reasoning=starts_in_reasoning, is_exact=is_exact)


def without_reasoning(reply: str) -> str:
    return ReplyReader("", None).feed(reply, last=True)


class _TrimFilter:
    def __init__(self) -> None:
        self._started = False
        self._spaces: list[str] = []

    def feed(self, piece: str) -> str:
        if not self._started:
            piece = piece.lstrip()
        if not (words := piece.rstrip()):
            self._spaces.append(piece)
            return ""
        shown = "".join(self._spaces) + words
        self._started, self._spaces = True, [piece[len(words) :]]
        return shown
