"""Holding a document to its schema, in words that its author can act on."""

import re
import typing
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Items, Table, Where, trail
from nextspeaker.base.suggestions import closest, suggest
from nextspeaker.base.text import excerpt, quoted

_Schema = TypeVar("_Schema", bound=BaseModel)

_MAX_ROUNDS = 8
_WANTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "tuple": "a list",
    "dict": "a mapping of `key: value`",
    "model": "a mapping of `key: value`",
}


def validate(schema: type[_Schema], document: dict[str, Any], report: Report) -> _Schema | None:
    """Report what breaks the schema, and return what is left once that is mended or removed.

    The rest can then be checked further, so that one run finds every problem. `document` is
    changed in the process.
    """
    blanked: set[tuple[int, Any]] = set()
    for round_ in range(_MAX_ROUNDS):
        try:
            return schema.model_validate(document)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        # A misspelt key is also a missing one, and so is a key that an earlier round removed.
        misspelt_in = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
        for error in errors:
            echo = error["type"] == "missing" and (round_ or error["loc"][:-1] in misspelt_in)
            if not echo and not report.gave_up:
                _report(schema, error, report)
        if report.gave_up:
            break
        # Last first, so that removing an item moves no index that is still to be used.
        for error in reversed(errors):
            if not (error["type"] == "missing" and error["loc"][:-1] in misspelt_in):
                _mend(schema, document, error, blanked)
    return None


def _report(schema: type[BaseModel], error: ErrorDetails, report: Report) -> None:
    where, kind, value = error["loc"], error["type"], error["input"]
    path = excerpt(".".join(str(key) for _, key in trail(report.document, where)))
    if kind == "extra_forbidden":
        key = str(where[-1])
        advice = suggest(key, _keys_at(schema, where[:-1]))
        if value is None and " " in key:
            advice = "inside { }, put quotes around text that holds a comma"
        report.error(where, "unknown_key", f"unknown key {quoted(key)}", advice)
    elif kind == "missing":
        message = f"{path or 'the file'} has no {quoted(where[-1])}"
        report.error(where, "missing_key", message, "add that key")
    elif kind == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        message = f"{path} cannot be {_described(value)}"
        report.error(where, "bad_value", message, suggest(str(value), choices))
    else:
        wanted = _WANTED.get(kind.partition("_")[0]) if "too_" not in kind else None
        advice = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if wanted == "text" and isinstance(value, dict):
            advice = "put quotes around text that holds ': ' or starts with '{'"
        elif wanted:
            advice = f"write {wanted}"
        report.error(where, "bad_value", f"{path} cannot be {_described(value)}", advice)


def _described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "this mapping" if isinstance(value, dict) else "this list"
    return "empty" if value is None else quoted(value)


def _mend(
    schema: type[BaseModel], document: Any, error: ErrorDetails, blanked: set[tuple[int, Any]]
) -> None:
    if not (steps := trail(document, error["loc"])):
        return
    container, key = steps[-1]
    if error["type"] == "extra_forbidden":
        if key != error["loc"][-1]:
            return  # mended already, through an alias
        value = container.pop(key)
        meant = closest(key, _keys_at(schema, error["loc"][:-1]))
        if meant and meant not in container:
            container[meant] = value
            if isinstance(container, Table):
                container.lines[meant] = container.lines[key]
    elif isinstance(container, dict) and (id(container), key) not in blanked:
        # The key stays if it can: a speaker with a bad body is still a known name.
        blanked.add((id(container), key))
        container[key] = None
    else:
        del container[key]
        if isinstance(container, Items):
            del container.lines[key]


def _keys_at(schema: type[BaseModel], where: Where) -> list[str]:
    """The keys of the section at `where`."""
    parts = list(where)
    while parts:
        annotation = _fields(schema)[str(parts.pop(0))]
        schema, depth = next(_sections_in(annotation, 0))
        del parts[:depth]
    return list(_fields(schema))


def _fields(schema: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in schema.model_fields.items()}


def _sections_in(annotation: Any, depth: int) -> Iterator[tuple[type[BaseModel], int]]:
    """The sections that a type holds, each with the number of lists and mappings around it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, depth
    depth += typing.get_origin(annotation) in (dict, tuple)
    for argument in typing.get_args(annotation):
        yield from _sections_in(argument, depth)
