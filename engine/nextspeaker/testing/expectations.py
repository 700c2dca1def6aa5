"""Holding a run to its case's `expect`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nextspeaker.plan.names import END, name_key
from nextspeaker.plan.variables import checked_values
from nextspeaker.testing.cast import Cast
from nextspeaker.testing.outcome import CallRecord, Run
from nextspeaker.testing.script import Failure
from nextspeaker.testing.spec import ANYONE, ExpectedCalls, ExpectSpec
from nextspeaker.testing.suite import Case


class _Comparison(NamedTuple):
    where: tuple[str, ...]
    expected: Any
    got: Any
    holds: bool


def unmet(case: Case, cast: Cast, run: Run) -> Iterator[Failure]:
    expect = case.spec.expect
    comparisons = (
        *_course(expect, cast, run),
        *_standing(expect, cast, run),
        *_words(expect, cast, run),
        *_tools(expect, run),
    )
    if run.paused is not None and expect.paused is None:  # first, since the rest may follow from it
        yield Failure(line=case.line(), message=f"the conversation paused: {run.paused}")
    for where, expected, got, holds in comparisons:
        if not holds:
            yield Failure(
                line=case.line("expect", *where),
                message=".".join(it for it in where if it != ANYONE),
                key=where[0],
                expected=expected,
                got=got,
            )


def _equal(key: str, expected: Any, got: Any) -> _Comparison:
    return _Comparison((key,), expected, got, expected == got)


def _course(expect: ExpectSpec, cast: Cast, run: Run) -> Iterator[_Comparison]:
    roster = cast.plans[()].roster
    if expect.path is not None:
        path = [roster.find_target(it) for it in expect.path]
        shows_end = END in path and run.next == END
        yield _equal("path", path, run.path + [END] * shows_end)
    if expect.next is not None:
        yield _equal("next", roster.find_target(expect.next), run.next or None)
    if isinstance(expect.refused, int):
        yield _equal("refused", expect.refused, len(run.refused))
    elif expect.refused is not None:
        is_same = list(map(name_key, expect.refused)) == list(map(name_key, run.refused))
        yield _Comparison(("refused",), list(expect.refused), run.refused, is_same)
    if expect.rejected is not None:
        yield _equal("rejected", expect.rejected, sum(len(it.rejected) for it in run.turns))


def _standing(expect: ExpectSpec, cast: Cast, run: Run) -> Iterator[_Comparison]:
    if (seats := expect.waiting) is not None:
        if isinstance(seats, bool):
            holds = seats == bool(run.waiting)
        elif isinstance(seats, str):
            holds = cast.find(seats)[0].name in run.waiting
        else:
            holds = {cast.find(it)[0].name for it in seats} == set(run.waiting)
        is_one = isinstance(seats, str) and len(run.waiting) == 1
        yield _Comparison(("waiting",), seats, run.waiting[0] if is_one else run.waiting, holds)
    if expect.end is not None:
        holds = expect.end in (run.end, "true" if run.end else "false")
        yield _Comparison(("end",), expect.end, run.end, holds)
    if (cause := expect.paused) is not None:
        is_paused = run.paused is not None
        holds = cause == is_paused if isinstance(cause, bool) else _has(cause, [run.paused or ""])
        yield _Comparison(("paused",), cause, run.paused, holds)
    for name, value in checked_values(cast.plans[()].variables, expect.variables or {}).items():
        got = run.variables[name]
        yield _Comparison(("variables", name), value, got, _is_same(value, got))


def _words(expect: ExpectSpec, cast: Cast, run: Run) -> Iterator[_Comparison]:
    for key, said, is_wanted in (("said", expect.said, True), ("not_said", expect.not_said, False)):
        for spelling, phrases in (said or {}).items():
            names = set(map(str, cast.parts if spelling == ANYONE else cast.find(spelling)))
            own = (it for it in run.turns if it.speaker in names)
            texts = [text for it in own for text in (*it.notes, it.text) if text]
            for phrase in phrases:
                shown = texts if is_wanted else [it for it in texts if _has(phrase, [it])]
                yield _Comparison((key, spelling), phrase, shown, _has(phrase, texts) == is_wanted)
    if expect.cited is not None:
        cited = sorted({document for it in run.turns for document in it.cited})
        yield _equal("cited", sorted(set(expect.cited)), cited)


def _has(phrase: str, texts: Sequence[str]) -> bool:
    """Letter case and line breaks do not count, since a live model varies them."""
    wanted, *among = (" ".join(it.casefold().split()) for it in (phrase, *texts))
    return any(wanted in it for it in among)


def _tools(expect: ExpectSpec, run: Run) -> Iterator[_Comparison]:
    calls = [call for it in run.turns for call in it.calls]
    if expect.called:
        yield from _calls("called", expect.called, calls)
    if expect.ran:
        ran = [it for it in calls if it.result is not None and not it.is_error]
        yield from _calls("ran", expect.ran, ran)


def _calls(key: str, expected: ExpectedCalls, calls: list[CallRecord]) -> Iterator[_Comparison]:
    if expected.in_order is not None:
        yield _same_calls((key,), [(it.tool, it.arguments) for it in expected.in_order], calls)
    for tool, each in (expected.by_tool or {}).items():
        own = [it for it in calls if it.tool == tool]
        yield _same_calls((key, tool), [(tool, arguments) for arguments in each], own)


def _same_calls(
    where: tuple[str, ...], wanted: list[tuple[str, dict[str, Any]]], calls: list[CallRecord]
) -> _Comparison:
    holds = len(wanted) == len(calls) and all(
        tool == call.tool and _includes(call.arguments, arguments)
        for (tool, arguments), call in zip(wanted, calls, strict=True)
    )
    if any(arguments for _, arguments in wanted):
        got = [{it.tool: it.arguments} for it in calls]
        return _Comparison(where, [{tool: arguments} for tool, arguments in wanted], got, holds)
    return _Comparison(where, [tool for tool, _ in wanted], [it.tool for it in calls], holds)


def _includes(arguments: Mapping[str, Any] | str, some: Mapping[str, Any]) -> bool:
    given = {} if isinstance(arguments, str) else arguments
    return all(name in given and _is_same(given[name], value) for name, value in some.items())


def _is_same(one: Any, other: Any) -> bool:
    """As JSON has it. To Python, true equals 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[it], other[it]) for it in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)
