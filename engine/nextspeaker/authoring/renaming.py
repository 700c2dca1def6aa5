"""Giving a speaker a new name wherever a graph's keys name it. Prose and CEL are left alone."""

from typing import Any

from nextspeaker.base.text import quoted
from nextspeaker.errors import InvalidInputError
from nextspeaker.plan.names import Roster

_NAME_SPEAKERS = frozenset(
    {"start", "to", "from", "through", "on_timeout", "fallback", "audience", "speakers"}
)
_HOLD_DATA = ("extra_body", "output", "output_schema")


def renamed(document: dict[str, Any], roster: Roster, old: str, new: str) -> dict[str, Any]:
    if roster.find(new) not in (None, old):
        raise InvalidInputError(f"there is already a speaker {quoted(new)}", "DUPLICATE_SPEAKER")

    def names(value: Any) -> Any:
        if isinstance(value, str):
            return new if roster.find(value) == old else value
        return (
            [names(item) for item in value] if isinstance(value, list | tuple) else section(value)
        )

    def section(value: Any) -> Any:
        if isinstance(value, dict):
            keys = {k: names(v) if k in _NAME_SPEAKERS else section(v) for k, v in value.items()}
            return keys | {k: v for k, v in value.items() if k in _HOLD_DATA}
        return [section(item) for item in value] if isinstance(value, list | tuple) else value

    def tool(keys: dict[str, Any]) -> dict[str, Any]:
        approve = keys.get("approve")
        return keys | {"approve": approve | {"by": names(approve["by"])}} if approve else keys

    result = {}
    for key, value in document.items():
        if key in ("speakers", "transitions", "forbidden"):
            result[key] = {names(name): names(item) for name, item in value.items()}
        elif key == "teams":
            result[key] = {team: names(members) for team, members in value.items()}
        elif key == "tools":
            result[key] = {name: tool(keys) for name, keys in value.items()}
        else:
            result |= {key: value} if key in ("variables", "knowledge") else section({key: value})
    return result
