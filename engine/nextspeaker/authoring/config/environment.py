"""The environment's overrides of a config: NEXTSPEAKER__AUTH__API_KEYS=true sets auth.api_keys."""

import json
import os
from typing import Any

from nextspeaker.authoring.documents.tree import Table

_PREFIX = "NEXTSPEAKER__"


class _WholeMapping(dict[str, Any]):
    """A mapping that one variable gave as JSON. It replaces the file's, and is not merged in."""


def apply_environment(document: dict[str, Any]) -> None:
    """In order of name, so that a variable for one key amends that for its whole mapping."""
    for name in sorted(name for name in os.environ if name.startswith(_PREFIX)):
        _lay_over(document, _as_nested_keys(name))


def _as_nested_keys(variable: str) -> dict[str, Any]:
    # This import alone takes a third as long as `check` does, so it waits until it is needed.
    from pydantic_settings import BaseSettings, EnvSettingsSource

    class Environment(BaseSettings, env_nested_delimiter="__"):
        # One untyped mapping, so that a misspelt key reaches the schema and is reported.
        nextspeaker: dict  # type: ignore[type-arg]

    class Source(EnvSettingsSource):
        def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
            """Only lists and mappings are JSON. A model named 3.5 stays text."""
            decoded = json.loads(value) if value.startswith(("[", "{")) else value
            return _WholeMapping(decoded) if isinstance(decoded, dict) else decoded

    [(name, field)] = Environment.model_fields.items()
    one = {variable.lower(): os.environ[variable]}
    return Source(Environment).explode_env_vars(name, field, one)


def _lay_over(table: dict[str, Any], overrides: dict[str, Any]) -> None:
    """A variable's name has no letter case, so it finds the file's key in any."""
    spellings = {str(key).lower(): key for key in table}
    for name, value in overrides.items():
        key = spellings.get(name, name)
        if type(value) is dict and isinstance(table.get(key), dict):
            _lay_over(table[key], value)
            continue
        table[key] = value
        if isinstance(table, Table):
            table.lines[key] = 0  # an error must not point at a line that was overridden
