"""Failures and runs as text, for the terminal and for JUnit."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nextspeaker.api.hosting import counted, excerpt
from nextspeaker.api.hosting.testing import CaseResult, Failure, GraphCoverage, Run, TurnRecord

_BARE = re.compile(r"[^\W\d][\w/-]*")
_TURNS_SHOWN = 20
_WIDEST = 100


def failure_lines(result: CaseResult) -> Iterator[str]:
    """Of its first run that failed."""
    failed = [(number, it) for number, it in enumerate(result.runs, 1) if not it.passed]
    for number, run in failed[:1]:
        if len(result.runs) > 1:
            yield f"In run {number}, the first of {len(failed)} that failed:"
        for failure in run.failures:
            yield from _failure(result.file, failure)
        yield from _course(run)


def headline(failure: Failure) -> str:
    if not failure.key:
        return failure.message
    return f"{failure.message}: expected {_shown(failure.expected)}, got {_shown(failure.got)}"


def coverage_lines(coverage: GraphCoverage) -> Iterator[str]:
    edges, percent = counted(coverage.edges, "edge"), int(coverage.percent)  # 99.6 is not 100
    yield f"{coverage.graph}: {coverage.covered:,} of {edges} taken ({percent}%)"
    for edge in coverage.uncovered:
        yield f"{coverage.graph}:{edge.line}: no case takes {edge.source} -> {edge.target}"


def _failure(file: str, failure: Failure) -> Iterator[str]:
    yield f"{file}:{failure.line}: {failure.message}"
    if failure.key:
        yield f"  expected: {'not ' * (failure.key == 'not_said')}{_shown(failure.expected)}"
        yield f"  got:      {_shown(failure.got)}"


def _shown(value: Any) -> str:
    """Much as a test file would have it."""
    match value:
        case None:
            return "none"
        case list() | tuple():
            return f"[{', '.join(map(_shown, value))}]"
        case dict():
            return "{" + ", ".join(f"{_shown(k)}: {_shown(v)}" for k, v in value.items()) + "}"
        case str() if _BARE.fullmatch(value):
            return value
    return json.dumps(value, ensure_ascii=False)


def _course(run: Run) -> Iterator[str]:
    yield "What happened:"
    if (earlier := len(run.turns) - _TURNS_SHOWN) > 0:
        yield f"  ({counted(earlier, 'earlier turn')}, which --json has)"
    for turn in run.turns[-_TURNS_SHOWN:]:
        yield from (f"  {turn.turn:>2} {turn.speaker}{it}" for it in _doings(turn))
    if run.end:
        yield f"     ended: {run.end}"
    elif run.waiting:
        yield f"     waiting for {', '.join(run.waiting)}"


def _doings(turn: TurnRecord) -> Iterator[str]:
    yield from (f": {excerpt(it, _WIDEST)}" for it in turn.notes)
    for call in turn.calls:
        result = "no result" if call.result is None else excerpt(call.result, _WIDEST)
        arguments = excerpt(_shown(call.arguments), _WIDEST)
        yield f" calls {excerpt(call.tool)} {arguments}: {'error: ' * call.is_error}{result}"
    yield from (f"'s reply is rejected: {excerpt(it, 2 * _WIDEST)}" for it in turn.rejected)
    if turn.taken:
        words = f": {excerpt(turn.text, _WIDEST)}" if turn.text else " passes" * turn.passed
        refusal = "" if turn.refused is None else f"{excerpt(turn.refused)} is refused; "
        yield words + (f"  -> {turn.next} ({refusal}{turn.decided_by})" if turn.next else "")
