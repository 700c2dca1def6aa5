"""Filling in a seat's `output` from typed lines, a field at a time."""

import json
import re
from contextlib import suppress
from typing import Any

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import excerpt, json_value, value_as_text
from nextspeaker.api.hosting.graphs import Output, portable, stated_types, validator_for
from nextspeaker_service.cli.flags import data_from
from nextspeaker_service.cli.terminal.words import YES_OR_NO

_OBJECT_START = re.compile(r'\{\s*("|\}|$)')
_TYPE_NAMES = {
    "string": "text",
    "integer": "whole number",
    "boolean": "y/n",
    "array": "JSON list",
    "object": "JSON object",
}


class Form:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._validator = validator_for(output.schema)
        schema = portable(output.schema)  # which has no `$ref` left to follow
        self._fields = {name: _Field(it) for name, it in schema["properties"].items()}
        self._required = schema.get("required", ())
        self._data: dict[str, Any] = {}
        self._due = list(self._fields)

    @property
    def prompt(self) -> str:
        if not self._due:
            return "a JSON object"
        name = self._due[0]
        optional = "" if name in self._required else ", optional"
        return excerpt(f"{name} ({self._fields[name].kind}{optional})", 400)

    @property
    def help(self) -> str:
        if not self._due:
            return ""
        skip = "" if self._due[0] in self._required else "Enter skips it"
        return excerpt("; ".join(filter(None, (self._fields[self._due[0]].description, skip))), 200)

    @property
    def choices(self) -> list[str]:
        return [excerpt(it) for it in self._fields[self._due[0]].choices] if self._due else []

    def take(self, line: str) -> dict[str, Any] | None:
        """The data, once it is whole. After an InvalidInputError, `prompt` says what to give."""
        if self._is_whole_form(line):
            self._data, self._due = data_from(line), []
        else:
            self._fill(self._due[0], line)
            del self._due[0]
        if self._due:
            return None
        data = self._data
        self._start_again()
        if faults := self._faults(data):
            raise InvalidInputError(f"{faults}. The form starts again.", "BAD_DATA")
        return data

    def _start_again(self) -> None:
        self._data, self._due = {}, list(self._fields)

    def _is_whole_form(self, line: str) -> bool:
        if not self._fields:
            return True
        if len(self._due) < len(self._fields) or not _OBJECT_START.match(line):
            return False
        first = self._fields[self._due[0]]
        return "object" not in first.types or not self._faults(data_from(line))

    def _fill(self, name: str, line: str) -> None:
        if not line and name not in self._required:
            return
        field, faults = self._fields[name], []
        for value in field.readings(line):
            errors = self._validator.iter_errors({name: value})
            if not (found := [it.message for it in errors if it.instance_path[:1] == [name]]):
                self._data[name] = value
                return
            faults += found
        cause = excerpt(faults[0], 300) if line else "it is required"
        raise InvalidInputError(f"{name} ({field.kind}): {cause}", "BAD_DATA")

    def _faults(self, data: dict[str, Any]) -> str:
        try:
            return self._output.faults_in(json_value(data))
        except (ValueError, RecursionError) as error:
            return str(error)


class _Field:
    def __init__(self, schema: dict[str, Any] | bool) -> None:
        own = schema if isinstance(schema, dict) else {}
        branches = [own, *own.get("anyOf", ()), *own.get("oneOf", ())]
        kinds = [it for it in branches if isinstance(it, dict)]
        values = [value for it in kinds for value in it.get("enum", ())]
        values += [it["const"] for it in kinds if "const" in it]
        self.choices = {value_as_text(value): value for value in values}
        self.types = list(dict.fromkeys(name for it in kinds for name in stated_types(it)))
        self.description = str(own.get("description", ""))

    @property
    def kind(self) -> str:
        types = " or ".join(_TYPE_NAMES.get(it, it) for it in self.types)
        return "/".join(self.choices) or types or "JSON"

    def readings(self, line: str) -> list[Any]:
        """What the line may mean, likeliest first. The schema picks among them."""
        if not line:
            return [None]
        if line in self.choices:
            return [self.choices[line]]
        found = [it for text, it in self.choices.items() if text.casefold() == line.casefold()]
        if "boolean" in self.types and line.casefold() in YES_OR_NO:
            found.append(YES_OR_NO[line.casefold()])
        is_text = "string" in self.types and set(self.types) <= {"string", "null"}
        if not is_text or line == '""':
            with suppress(ValueError, RecursionError):
                found.append(json_value(json.loads(line)))
        return [*found, line]
