"""`nextspeaker test`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer
from msgspec.structs import replace
from typer import Argument, Option

from nextspeaker import GraphError, InvalidInputError, Problem
from nextspeaker.api.hosting import quoted
from nextspeaker.api.hosting.testing import (
    CaseResult,
    CaseRunner,
    Coverage,
    Suite,
    load_suite,
    real_calls,
    result_of,
)
from nextspeaker_service.cli.flags import ConfigFlag, JsonFlag, Logs
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.testing.finding import find_test_files
from nextspeaker_service.cli.testing.junit import write_junit
from nextspeaker_service.cli.testing.reports import JsonReport, Summary, TextReport, print_problems
from nextspeaker_service.cli.testing.thresholds import percent

app = typer.Typer()


@app.command("test")
@command
async def run_cases(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="Test files, or folders of them. By default, this one."),
    ] = None,
    case: Annotated[
        str, Option("--case", "-k", metavar="TEXT", help="Only cases with this in their name.")
    ] = "",
    min_coverage: Annotated[
        float, Option(parser=percent, metavar="PERCENT", help="Of each graph's edges: 90, or 0.9.")
    ] = 0,
    live: Annotated[bool, Option("--live", help="Models speak for those without `says`.")] = False,
    repeat: Annotated[int, Option(min=1, metavar="N", help="Run each case so often.")] = 1,
    min_pass_rate: Annotated[
        float, Option(parser=percent, metavar="PERCENT", help="Of each case's runs: 90, or 0.9.")
    ] = 100,
    against: Annotated[
        str, Option(metavar="OTHER.yaml", help="Run the cases on this graph too.")
    ] = "",
    junit: Annotated[str, Option(metavar="FILE", help="Write JUnit XML.")] = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
    log_level: Logs = None,
) -> int:
    """Run a graph's test cases, and list the edges that none took.

    Exits with 1 if a case fails or coverage is too low, and 2 on a mistake in a file.
    """
    settings = Settings(config)
    if against:
        settings.load_graph(against)
    suites, problems = _load(find_test_files(paths or ["."]), settings, against)
    chosen = [
        (sides, index)
        for sides in suites
        for index, it in enumerate(sides[0].cases)
        if case.casefold() in it.name.casefold()
    ]
    if not (chosen or problems):
        raise InvalidInputError(f"no case has {quoted(case)} in its name", "NO_CASES")
    report = JsonReport() if as_json else TextReport(shows_rates=live or repeat > 1)
    report.problems([*problems, *(it for sides in suites for it in sides[0].warnings)])
    runner, coverage = CaseRunner(settings.file, live=live), Coverage(settings.limits)
    rows: list[list[CaseResult]] = []
    for sides, index in chosen:
        row = []
        for suite in sides:
            with redirect_stdout(sys.stderr):  # what a function prints is no part of the report
                runs = [await runner.run(suite.graph, suite.cases[index]) for _ in range(repeat)]
            print_problems(real_calls(suite, suite.cases[index], runs))
            row.append(result_of(suite, suite.cases[index], runs, min_pass_rate))
        coverage.add(sides[0], row[0].runs)
        rows.append(row)
        report.case(row)
    summary = Summary(rows, coverage.by_graph(), min_coverage, problems)
    report.finish(summary)
    if junit:
        write_junit(junit, summary)
    return summary.exit_code


def _load(
    files: list[str], settings: Settings, against: str
) -> tuple[list[list[Suite]], list[Problem]]:
    """Each file's cases on its own graph, and on the other. A bad file stops no good one."""
    suites: list[list[Suite]] = []
    problems: list[Problem] = []
    for file in files:
        sides: list[Suite] = []
        try:
            sides.append(load_suite(file, settings.limits))
            if against:
                sides.append(load_suite(file, settings.limits, against))
            suites.append(sides)
        except GraphError as error:
            lead = f"with {against}: " if sides else ""
            problems += (replace(it, message=lead + it.message) for it in error.problems)
    return suites, list(dict.fromkeys(problems))
