"""Reading a file of rows for a graph, with no engine."""

from typing import Any

from nextspeaker.authoring.compiler import read_document, read_spec
from nextspeaker.authoring.documents.encoding import decode
from nextspeaker.authoring.documents.report import Report
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import closest

__all__ = ["closest", "decode", "variables_declared_in"]


def variables_declared_in(yaml: str, limits: InputLimits) -> dict[str, Any]:
    """The defaults in a server's graph. No file that its text names is opened."""
    report = Report("the server's graph")
    declared = read_document(yaml, report, limits).get("variables")
    return read_spec({"name": "graph", "speakers": {}, "variables": declared}, report).variables
