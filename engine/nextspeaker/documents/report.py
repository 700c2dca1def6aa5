"""Collecting every problem in a document before giving up on it."""

import difflib
from collections.abc import Iterable
from typing import Any, Literal

from nextspeaker.documents.tree import Where, line_of
from nextspeaker.errors import Problem
from nextspeaker.text import excerpt, quoted

# Past this a file is not a slightly wrong one, and suggestions would only cost time.
MAX_PROBLEMS = 200
_MAX_LISTED = 12


class Report:
    def __init__(self, file: str) -> None:
        self.file = file
        self.document: Any = None
        self.failed = False
        self._problems: dict[Problem, None] = {}
        self._places: set[Where | int] = set()

    @property
    def problems(self) -> list[Problem]:
        return sorted(self._problems, key=lambda it: (it.file != self.file, it.file, it.line))

    @property
    def gave_up(self) -> bool:
        """Only then may a check be skipped: warnings alone must never hide an error."""
        return self.failed and self._full

    @property
    def _full(self) -> bool:
        return len(self._problems) >= MAX_PROBLEMS

    def error(self, at: Where | int, code: str, message: str, suggestion: str = "") -> None:
        if not self.gave_up:
            self._add("error", at, code, message, suggestion)
            self._places.add(at)
        self.failed = True

    def include(self, problems: Iterable[Problem]) -> None:
        """Another file's problems."""
        self._problems.update(dict.fromkeys(problems))

    def has_error_at(self, where: Where) -> bool:
        """Lets a later check keep quiet about what only follows from an earlier problem."""
        return where in self._places

    def warn(self, at: Where | int, code: str, message: str, suggestion: str = "") -> None:
        if not self._full:
            self._add("warning", at, code, message, suggestion)

    def unknown(self, at: Where, kind: str, name: str, known: Iterable[str]) -> None:
        if not self.gave_up:
            code = "unknown_" + kind.replace(" ", "_")
            self.error(at, code, f"unknown {kind} {quoted(name)}", suggest(name, known))

    def _add(
        self,
        severity: Literal["error", "warning"],
        at: Where | int,
        code: str,
        message: str,
        suggestion: str,
    ) -> None:
        problem = Problem(
            file=self.file,
            line=at if isinstance(at, int) else line_of(self.document, at),
            code=code,
            message=message,
            suggestion=suggestion,
            severity=severity,
        )
        self._problems[problem] = None


def closest(word: str, known: Iterable[str]) -> str | None:
    folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word[:100].casefold(), folded, n=1, cutoff=0.7)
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
