"""Reading a test file, with every mistake in it reported in one run."""

import os
from dataclasses import dataclass
from typing import Any

from nextspeaker.authoring import files
from nextspeaker.authoring.case_files import is_named_as_tests
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Unquoted, line_of
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.authoring.loading import GraphFiles
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import quoted
from nextspeaker.errors import GraphError, Problem
from nextspeaker.testing.checks import CaseChecker
from nextspeaker.testing.spec import CaseSpec, ExpectSpec, SuiteSpec

_NO_IF_EMPTY = ("waiting", "end", "paused")


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    spec: CaseSpec
    index: int
    document: Any

    def line(self, *where: str | int) -> int:
        return line_of(self.document, ("cases", self.index, *where))


@dataclass(frozen=True, slots=True)
class Suite:
    file: str
    graph_file: str
    graph: CompiledGraph
    cases: list[Case]
    warnings: list[Problem]


def load_suite(path: str, limits: InputLimits, other_graph: str = "") -> Suite:
    """Raises GraphError. With `other_graph`, the cases are held to that, and not to their own."""
    report = Report(path)
    file = files.read_file(path, limits.graph_bytes, report)
    if file is None or (spec := _read_spec(file.text, report, limits)) is None:
        raise GraphError(report.problems)
    graph_file = other_graph or files.beside(file.folder, spec.graph or _namesake(path))
    if not os.path.isfile(graph_file):
        advice = "set `graph` to its path from this file"
        report.error(("graph",), "unreadable", f"there is no graph {quoted(graph_file)}", advice)
        raise GraphError(report.problems)
    try:
        graph = GraphFiles(limits).load(graph_file)
    except GraphError as error:
        raise GraphError([*report.problems, *error.problems]) from None
    cases = [
        Case(it.name or f"case {index + 1}", it, index, report.document)
        for index, it in enumerate(spec.cases)
    ]
    _check_cases(cases, graph, report)
    if report.failed:
        raise GraphError(report.problems)
    return Suite(path, graph_file, graph, cases, report.problems)


def _read_spec(text: str, report: Report, limits: InputLimits) -> SuiteSpec | None:
    size, depth = limits.graph_bytes, limits.graph_depth
    if (document := read_yaml(text, report, SuiteSpec, max_bytes=size, max_depth=depth)) is None:
        return None
    if "speakers" in document and "cases" not in document:
        report.error(1, "not_a_test", "this is a graph", "write its cases in a *.test.yaml")
        return None
    if "cases" in document and not document["cases"]:
        report.error(("cases",), "no_cases", "there are no cases", "add one")
        return None
    _settle_empty_expectations(document, report)
    return validate(SuiteSpec, document, report)


def _settle_empty_expectations(document: dict[str, Any], report: Report) -> None:
    """Elsewhere a key with no value counts as left out, which here would pass whatever happened."""
    cases = document.get("cases")
    for index, case in enumerate(cases if isinstance(cases, list) else ()):
        expect = case.get("expect") if isinstance(case, dict) else None
        for key, value in expect.items() if isinstance(expect, dict) else ():
            if value is None and key in _NO_IF_EMPTY:
                case["expect"][key] = Unquoted("false")
            elif value is None and key in ExpectSpec.model_fields:
                where = ("cases", index, "expect", key)
                report.error(where, "empty_expectation", f"{key} is empty", "give it a value")


def _namesake(path: str) -> str:
    """The graph of desk.test.yaml is desk.yaml."""
    stem, ending = os.path.splitext(os.path.basename(path))
    return os.path.splitext(stem)[0] + ending if is_named_as_tests(path) else "graph.yaml"


def _check_cases(cases: list[Case], graph: CompiledGraph, report: Report) -> None:
    first_lines: dict[str, int] = {}
    has_lost_keys = report.failed  # what did not fit the schema has been taken out
    for case in cases:
        where = ("cases", case.index)
        if case.name in first_lines:
            message = f"duplicate case {quoted(case.name)}, first on line {first_lines[case.name]}"
            report.error((*where, "name"), "duplicate_case", message, "rename one")
        first_lines.setdefault(case.name, case.line())
        CaseChecker(case.spec, graph.plan, report, where).check()
        if not (case.spec.expect.model_fields_set or has_lost_keys):
            can_run_out = any(case.spec.says.values())
            note = report.warn if can_run_out else report.error
            note(where, "no_expectation", f"{quoted(case.name)} expects nothing", "add `expect`")
