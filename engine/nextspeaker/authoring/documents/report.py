"""Collecting every problem in a document before giving up on it."""

from collections.abc import Iterable
from typing import Any, Literal

from nextspeaker.authoring.documents.tree import Where, line_of
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.errors import Problem

# A report stops after this many, since working out more suggestions would only cost time.
MAX_PROBLEMS = 200
_LONGEST_TEXT = 1000  # so that a full report fits in a reply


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
        """Whether later checks may be skipped. It takes an error, so warnings cannot hide one."""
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

    def unknown(
        self, at: Where, kind: str, name: str, known: Iterable[str], otherwise: str = ""
    ) -> None:
        """`otherwise` is advice for an author who meant none of those that are `known`."""
        if not self.gave_up:
            code = "unknown_" + kind.replace(" ", "_")
            message = f"unknown {kind} {quoted(name)}" + (otherwise and f" ({otherwise})")
            self.error(at, code, message, suggest(name, known))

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
            message=_clipped(message),
            suggestion=_clipped(suggestion),
            severity=severity,
        )
        self._problems[problem] = None


def _clipped(text: str) -> str:
    """Both ends are kept, since a long one is usually a path through the graph."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}…{text[1 - half :]}"
