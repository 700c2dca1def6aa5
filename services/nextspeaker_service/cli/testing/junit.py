"""Results as JUnit XML, which CI systems show."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import printable
from nextspeaker.api.hosting.testing import CaseResult
from nextspeaker_service.cli.testing.reports import Summary
from nextspeaker_service.cli.testing.wording import coverage_lines, failure_lines, headline

# XML cannot hold these, even as references. `printable` has spelt out the others.
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def write_junit(path: str, summary: Summary) -> None:
    """Whatever makes the command fail is a failure or an error here too."""
    root = Element("testsuites", name="nextspeaker")
    for row in summary.rows:
        for result in row:
            _add_result(root, result, f" [{result.graph}]" * (len(row) > 1))
    for file in dict.fromkeys(it.file for it in summary.problems):
        lines = [str(it) for it in summary.problems if it.file == file]
        _add_fault(_add_case(root, file, "the file loads"), "error", lines[0], lines)
    for coverage in summary.undercovered:
        lines = list(coverage_lines(coverage))
        case = _add_case(root, coverage.graph, f"coverage is at least {summary.min_coverage:g}%")
        _add_fault(case, "failure", lines[0], lines)
    for element in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(root)
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        message = f"cannot write {path}: {str(error.strerror).lower()}"
        raise InvalidInputError(message, "UNWRITABLE") from None


def _add_result(root: Element, result: CaseResult, suffix: str) -> None:
    case = _add_case(root, result.file, result.name + suffix)
    case.set("line", str(result.line))
    case.set("time", f"{sum(it.seconds for it in result.runs):.3f}")
    if not result.passed:
        first = next(failure for run in result.runs for failure in run.failures)
        _add_fault(case, "failure", headline(first), failure_lines(result))


def _add_case(root: Element, file: str, name: str) -> Element:
    file = _text(file)
    suite = next((it for it in root if it.get("name") == file), None)
    if suite is None:
        suite = SubElement(root, "testsuite", name=file)
    return SubElement(suite, "testcase", name=_text(name), classname=file, file=file)


def _add_fault(case: Element, tag: str, message: str, lines: Iterable[str]) -> None:
    SubElement(case, tag, message=_text(message)).text = _text("\n".join(lines))


def _text(text: str) -> str:
    return printable(text).translate(_NOT_XML)
