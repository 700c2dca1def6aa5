"""Telling a file of test cases from the graphs that it lies beside."""

import os
import re

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.authoring.files import AnyPath, read_file
from nextspeaker.base.input_limits import DEFAULT_LIMITS

_CASES_KEY = re.compile(r"""^\W*cases["']?\s*:""", re.MULTILINE)


def is_named_as_tests(path: AnyPath) -> bool:
    return os.fspath(path).lower().endswith((".test.yaml", ".test.yml"))


def holds_cases(path: AnyPath) -> bool:
    """The name alone does not settle it, since a graph may be called `x.test.yaml` too."""
    if not is_named_as_tests(path):
        return False
    unread, size = Report(os.fspath(path)), DEFAULT_LIMITS.graph_bytes
    if (file := read_file(path, size, unread)) is None:
        return False
    keys = read_yaml(file.text, unread, None, max_bytes=size, max_depth=DEFAULT_LIMITS.graph_depth)
    # A test that is half written must not keep a server from starting.
    return bool(_CASES_KEY.search(file.text)) if keys is None else "cases" in keys
