"""From the paths that `test` is given to test files."""

import os
from collections.abc import Iterator
from pathlib import Path

from nextspeaker import Graph, GraphError, InvalidInputError
from nextspeaker.api.hosting.testing import holds_cases, is_named_as_tests

_NOT_OURS = ("node_modules", "site-packages")


def find_test_files(paths: list[str]) -> list[str]:
    """A folder stands for the test files under it, and a graph for the one beside it."""
    files: dict[str, str] = {}
    for path in paths:
        found = list(_under(path)) if os.path.isdir(path) else [_tests_of(path)]
        if not found:
            raise InvalidInputError(f"there is no *.test.yaml under {path}", "NO_CASES")
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _under(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(it for it in folders if not it.startswith(".") and it not in _NOT_OURS)
        for file in (str(Path(parent, it)) for it in sorted(names) if not it.startswith(".")):
            # One that is neither tests nor a graph has a mistake, which must be shown.
            if is_named_as_tests(file) and (holds_cases(file) or not _is_graph(file)):
                yield file


def _tests_of(path: str) -> str:
    stem, ending = os.path.splitext(path)
    return beside if holds_cases(beside := f"{stem}.test{ending}") else path


def _is_graph(path: str) -> bool:
    try:
        Graph.load(path)
    except GraphError:
        return False
    return True
