"""The advice at the end of an error about an unknown name."""

import difflib
import heapq
from collections.abc import Iterable

from nextspeaker.base.text import excerpt, quoted

_MAX_LISTED = 12
_MOST_COMPARED = 20


def closest(word: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    folded = {name.casefold(): name for name in known}
    matcher = difflib.SequenceMatcher(b=(word := word[:100].casefold()))

    def letters_shared(name: str) -> float:
        matcher.set_seq1(name)
        return matcher.quick_ratio()

    # A full comparison can take a millisecond, and a graph may have a thousand names.
    likeliest = heapq.nlargest(_MOST_COMPARED, folded, key=letters_shared)
    matches = difflib.get_close_matches(word, likeliest, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if match := closest(word, names):
        return f"did you mean {quoted(match)}?"
    return f"choose from {listed(names)}" if names else "there are none to choose from"


def listed(names: Iterable[str]) -> str:
    shown = [excerpt(name) for name in names]
    more = len(shown) - _MAX_LISTED
    return ", ".join(shown[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
