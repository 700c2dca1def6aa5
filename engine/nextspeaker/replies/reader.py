"""Reading a reply as it arrives: what to show, and whom it names.

Text flows through four filters: reasoning, the echoed label, hints, and outer whitespace. Each
holds back only what it cannot judge yet. Deltas and the stored text come out of the same filters,
so the deltas add up to the text wherever the stream was cut.
"""

import re
from functools import lru_cache

from nextspeaker.plan.names import Roster
from nextspeaker.plan.plan import Plan
from nextspeaker.replies.hint_filter import HintFilter
from nextspeaker.replies.hints import Hint

OPEN_QUOTE, CLOSE_QUOTE = "«", "»"
BETWEEN_REPLIES = "\n\n"  # in the message of a turn that called tools

_THINK, _THOUGHT = "<think>", "</think>"
_THINK_TAG = re.compile("</?think>")
_LABEL_FOLDING = str.maketrans("_-\n\r\t：", "     :")


class ReplyReader:
    """Feed it a reply in pieces of any size, then call `finish`."""

    def __init__(
        self, speaker: str, roster: Roster | None, *, starts_in_reasoning: bool = False
    ) -> None:
        """With no `roster`, hints are not read."""
        self._speaker = speaker
        self._roster = roster
        self._reasoning = _ReasoningFilter(starts_in_reasoning)
        self.restarts = 0  # how often a lone </think> voided what had been shown
        self._start_over()

    def _start_over(self) -> None:
        self._label = _LabelFilter(self._speaker)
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
        text, was_reasoning = self._reasoning.feed(piece, last)
        if was_reasoning:
            self.restarts += bool(self._shown)
            self._start_over()
        text = self._label.feed(text, last)
        if self._hints:
            text = self._hints.feed(text, last)
        if text := self._trim.feed(text):
            self._shown.append(text)
        return text

    def finish(self) -> str:
        return self.feed("", last=True)

    def drop_unfinished_marker(self) -> None:
        """Call before finishing a reply that was cut off, which may end in half a marker."""
        if self._hints:
            self._hints.drop_unfinished_marker()


def reader_for(plan: Plan, speaker: str, *, starts_in_reasoning: bool = False) -> ReplyReader:
    roster = plan.roster if plan.speakers[speaker].routing.hints else None
    return ReplyReader(speaker, roster, starts_in_reasoning=starts_in_reasoning)


def without_reasoning(reply: str) -> str:
    return ReplyReader("", None).feed(reply, last=True)


def _split_unfinished(text: str, tags: tuple[str, ...]) -> tuple[str, str]:
    """Part `text` before a last "<" that may yet become one of `tags`."""
    at = text.rfind("<", -max(map(len, tags)))
    if at >= 0 and any(tag.startswith(text[at:]) and tag != text[at:] for tag in tags):
        return text[:at], text[at:]
    return text, ""


class _ReasoningFilter:
    def __init__(self, thinking: bool) -> None:
        self._thinking = thinking
        self._held = ""

    def feed(self, piece: str, last: bool) -> tuple[str, bool]:
        """The text outside reasoning, and whether all earlier text turned out to be reasoning."""
        text, self._held = self._held + piece, ""
        if not last:
            text, self._held = _split_unfinished(text, (_THINK, _THOUGHT))
        kept, start, voided = [], 0, False
        for tag in _THINK_TAG.finditer(text):
            if not self._thinking and tag[0] == _THINK:
                kept.append(text[start : tag.start()])
            elif not self._thinking:
                kept, voided = [], True
            self._thinking, start = tag[0] == _THINK, tag.end()
        if not self._thinking:
            kept.append(text[start:])
        return "".join(kept), voided


@lru_cache(maxsize=1024)
def _labels(speaker: str) -> tuple[str, ...]:
    """The ways in which a model signs its reply."""
    forms = ("{}: ", "[{}]: ", "[{}] ", "**{}:**", "**{}**:", "AI ({}): ")
    return tuple(_fold_label(form.format(speaker)) for form in forms)


def _fold_label(text: str) -> str:
    # "İ" is the one letter that grows in lower case, and lengths must be kept.
    return text.replace("İ", "i").lower().translate(_LABEL_FOLDING)


class _LabelFilter:
    """Also takes off the quotation marks of a model that imitates the prompt's envelopes."""

    def __init__(self, speaker: str) -> None:
        self._labels = _labels(speaker)
        self._at_start = True
        self._signed = False
        self._in_envelope = False
        self._held = ""

    def feed(self, piece: str, last: bool) -> str:
        text, self._held = self._held + piece, ""
        if self._at_start:
            text = self._without_labels(text, last)
        return text.replace(CLOSE_QUOTE, "") if self._in_envelope else text

    def _without_labels(self, text: str, last: bool) -> str:
        at, longest = 0, max(map(len, self._labels))
        while True:
            while text[at : at + 1].isspace():
                at += 1
            head = _fold_label(text[at : at + longest])
            if label := next((label for label in self._labels if head.startswith(label)), None):
                self._signed, at = True, at + len(label)
            elif self._signed and head.startswith(OPEN_QUOTE):
                self._in_envelope, at = True, at + 1
            else:
                break
        if not last and any(label.startswith(head) for label in self._labels):
            self._held = text[at:]
            return ""
        self._at_start = False
        return text[at:]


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
