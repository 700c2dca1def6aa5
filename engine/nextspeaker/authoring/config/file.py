"""A config's keys, read once. The engine and its host each hold them to a schema of their own."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from nextspeaker.authoring.config.environment import apply_environment
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.authoring.files import read_file
from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker.base.section import Section
from nextspeaker.base.text import is_variable_name
from nextspeaker.errors import InvalidInputError

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None

_Schema = TypeVar("_Schema", bound=Section)


class ConfigFile:
    def __init__(self, source: ConfigSource) -> None:
        self.folder = ""  # where the files and modules that it names are looked for
        if source is None or isinstance(source, Mapping):
            self._report = Report("config")
            self._report.document = copy.deepcopy(dict(source or {}))
        else:
            self._report = report = Report(os.fspath(source))
            size, depth = DEFAULT_LIMITS.graph_bytes, DEFAULT_LIMITS.graph_depth
            if file := read_file(report.file, size, report):
                self.folder = file.folder
                read_yaml(file.text, report, None, max_bytes=size, max_depth=depth)
        if self._report.document is None:
            raise self._invalid()
        apply_environment(self._report.document)

    def validated(self, schema: type[_Schema], check: Callable[[_Schema, Report], None]) -> _Schema:
        """`check` reports what the schema cannot see. Any error is raised, with its line."""
        report = self._report
        # Building a schema's validator is a fair part of a short command's time.
        is_empty = not report.document
        config = schema.model_construct() if is_empty else validate(schema, report.document, report)
        if config:
            check(config, report)
        if config is None or report.failed:
            raise self._invalid()
        return config

    def _invalid(self) -> InvalidInputError:
        return InvalidInputError("\n".join(map(str, self._report.problems)), "INVALID_CONFIG")


def check_variable_name(name: str | None, where: Where, report: Report) -> None:
    """The value is not quoted in the error, since it may be the secret itself."""
    if name and not is_variable_name(name):
        message = f"{'.'.join(map(str, where))} is not the name of an environment variable"
        report.error(where, "bad_value", message, "put the secret in one, and name it here")
