"""What `test` prints, as each case finishes and at the end."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from nextspeaker import Problem
from nextspeaker.api.hosting import counted, excerpt, printable
from nextspeaker.api.hosting.testing import CaseResult, GraphCoverage, Spend
from nextspeaker_service.cli.terminal.tables import table
from nextspeaker_service.cli.testing.wording import coverage_lines, failure_lines

_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Summary:
    rows: list[list[CaseResult]]  # for each case, its result on each graph
    coverage: list[GraphCoverage]
    min_coverage: float
    problems: list[Problem]  # in the files that could not be run

    @property
    def results(self) -> list[CaseResult]:
        return [it for row in self.rows for it in row]

    @property
    def failed(self) -> int:
        return sum(not it.passed for it in self.results)

    @property
    def undercovered(self) -> list[GraphCoverage]:
        return [it for it in self.coverage if it.percent < self.min_coverage]

    @property
    def exit_code(self) -> int:
        return 2 if self.problems else int(bool(self.failed or self.undercovered))


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        print(printable(str(problem)), file=sys.stderr)


class JsonReport:
    def problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._print({"kind": "problem", **msgspec.structs.asdict(problem)})

    def case(self, row: Sequence[CaseResult]) -> None:
        for result in row:
            self._print(result)

    def finish(self, summary: Summary) -> None:
        for coverage in summary.coverage:
            self._print(coverage)
        self._print(
            {
                "kind": "summary",
                "ok": not summary.exit_code,
                "passed": len(summary.results) - summary.failed,
                "failed": summary.failed,
                "usage": Spend.of(*(it.usage for it in summary.results)),
            }
        )

    def _print(self, value: Any) -> None:
        print(json.dumps(msgspec.to_builtins(value)), flush=True)


class TextReport:
    def __init__(self, *, shows_rates: bool) -> None:
        self._shows_rates = shows_rates
        self._file = ""

    def problems(self, problems: Iterable[Problem]) -> None:
        print_problems(problems)

    def case(self, row: Sequence[CaseResult]) -> None:
        if self._file != row[0].file:
            self._file = row[0].file
            _print(self._file)
        for result in row:
            name, graph = excerpt(result.name, _LONGEST_NAME), f" [{result.graph}]" * (len(row) > 1)
            _print(f"  {'ok  ' if result.passed else 'FAIL'}  {name}{graph}")
            if not result.passed:
                _print(*(" " * 8 + line for line in failure_lines(result)))

    def finish(self, summary: Summary) -> None:
        if summary.rows and (self._shows_rates or len(summary.rows[0]) > 1):
            _print("", _rates(summary.rows))
        if summary.coverage:
            _print("", *(line for it in summary.coverage for line in coverage_lines(it)))
        for it in summary.undercovered:
            _print(f"{it.graph}: coverage is below --min-coverage {summary.min_coverage:g}%")
        errors = sum(it.severity == "error" for it in summary.problems)
        mistakes = f", {counted(errors, 'mistake')} in files that were not run" * bool(errors)
        _print(f"{len(summary.results) - summary.failed} passed, {summary.failed} failed{mistakes}")


def _rates(rows: list[list[CaseResult]]) -> str:
    """With a set of columns for each graph. Calls, tokens and cost are the means of a run."""
    columns = ["PASSED", "95% INTERVAL", "CALLS", "TOKENS", "COST"]
    lines = [["CASE", *columns * len(rows[0])]]
    lines += [
        [excerpt(row[0].name, 60), *(cell for it in row for cell in _cells(it))] for row in rows
    ]
    if len(rows[0]) > 1:
        graphs = (
            ", ".join(dict.fromkeys(it.graph for it in side)) for side in zip(*rows, strict=True)
        )
        lines.insert(0, ["", *(it for name in graphs for it in [name, *[""] * (len(columns) - 1)])])
    return table(lines)


def _cells(result: CaseResult) -> list[str]:
    runs, (low, high) = len(result.runs), result.interval
    spent = Spend.of(result.usage, result.persona_usage)
    return [
        f"{result.passes}/{runs} {result.pass_rate:.0%}",
        f"{low:.0%} to {high:.0%}",
        f"{spent.model_calls / runs:.1f}",
        f"{(spent.input_tokens + spent.output_tokens) / runs:,.0f}",
        f"{spent.cost / runs:.6f}".rstrip("0").rstrip(".") if spent.cost else "-",
    ]


def _print(*lines: str) -> None:
    print(printable("\n".join(lines)), flush=True)
