"""Running test cases, and making one of a stored conversation."""

from nextspeaker.authoring.case_files import holds_cases, is_named_as_tests
from nextspeaker.testing.coverage import Coverage, GraphCoverage
from nextspeaker.testing.outcome import Run, Spend, TurnRecord
from nextspeaker.testing.real_calls import real_calls
from nextspeaker.testing.recording import case_of
from nextspeaker.testing.results import CaseResult, result_of
from nextspeaker.testing.runner import CaseRunner
from nextspeaker.testing.script import Failure
from nextspeaker.testing.suite import Case, Suite, load_suite
from nextspeaker.testing.yaml_writer import as_yaml

__all__ = [
    "Case",
    "CaseResult",
    "CaseRunner",
    "Coverage",
    "Failure",
    "GraphCoverage",
    "Run",
    "Spend",
    "Suite",
    "TurnRecord",
    "as_yaml",
    "case_of",
    "holds_cases",
    "is_named_as_tests",
    "load_suite",
    "real_calls",
    "result_of",
]
