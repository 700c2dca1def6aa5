"""Taking off the speaker's own name, with which a model may sign its reply."""

import re
from functools import lru_cache

OPEN_QUOTE, CLOSE_QUOTE = "«", "»"

_QUOTE_MARK = re.compile(f"[{OPEN_QUOTE}{CLOSE_QUOTE}]")
_LABEL_FOLDING = str.maketrans("_-\n\r\t：", "     :")


@lru_cache(maxsize=1024)
def _labels(speaker: str) -> tuple[str, ...]:
    """The ways in which a model signs its reply."""
    forms = ("{}: ", "[{}]: ", "[{}] ", "**{}:**", "**{}**:", "AI ({}): ")
    return tuple(_fold_label(form.format(speaker)) for form in forms)


def _fold_label(text: str) -> str:
    # "İ" is the one letter that grows in lower case, and lengths must be kept.
    return text.replace("İ", "i").lower().translate(_LABEL_FOLDING)


class LabelFilter:
    """Also takes off the quotation marks of a model that imitates the prompt's envelopes."""

    def __init__(self, speaker: str) -> None:
        self._labels = _labels(speaker)
        self._at_start = True
        self._signed = False
        self._open_quotes = 0  # the envelope's own, and any inside it
        self._held = ""

    def feed(self, piece: str, last: bool) -> str:
        text, self._held = self._held + piece, ""
        if self._at_start:
            text = self._without_labels(text, last)
        return self._without_envelope_end(text) if self._open_quotes else text

    def _without_envelope_end(self, text: str) -> str:
        for mark in _QUOTE_MARK.finditer(text):
            self._open_quotes += 1 if mark[0] == OPEN_QUOTE else -1
            if not self._open_quotes:
                return text[: mark.start()] + text[mark.end() :]
        return text

    def _without_labels(self, text: str, last: bool) -> str:
        at, longest = 0, max(map(len, self._labels))
        while True:
            while text[at : at + 1].isspace():
                at += 1
            head = _fold_label(text[at : at + longest])
            if label := next((label for label in self._labels if head.startswith(label)), None):
                self._signed, at = True, at + len(label)
            elif self._signed and not self._open_quotes and head.startswith(OPEN_QUOTE):
                self._open_quotes, at = 1, at + 1
            else:
                break
        if not last and any(label.startswith(head) for label in self._labels):
            self._held = text[at:]
            return ""
        self._at_start = False
        return text[at:]
