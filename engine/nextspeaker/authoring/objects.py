"""Graphs written in Python, where functions and graphs stand in for their names."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Generic, TypeVar, is_typeddict

import msgspec
import pydantic

from nextspeaker.authoring.compiled import Function
from nextspeaker.authoring.documents.fields import one_or_many
from nextspeaker.errors import GraphError, Problem

_Graph = TypeVar("_Graph")


class Objects(Generic[_Graph]):
    """Turns keyword arguments into a plain document, and keeps the objects that it now names."""

    def __init__(self, graph_type: type[_Graph]) -> None:
        self._graph_type = graph_type
        self.functions: dict[str, Function] = {}
        self.graphs: dict[str, _Graph] = {}

    def document(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        document: dict[str, Any] = self._plain(keys)
        speakers, tools = document.get("speakers"), document.get("tools") or {}
        if isinstance(speakers, dict) and isinstance(tools, dict):
            for name, speaker in speakers.items():
                speakers[name] = self._speaker(name, speaker, tools)
            for name, tool in tools.items():
                tools[name] = self._with_call_named({"call": tool} if callable(tool) else tool)
            document["tools"] = tools
        return document

    def _speaker(self, name: str, speaker: Any, tools: dict[str, Any]) -> Any:
        if callable(speaker):
            speaker = {"kind": "function", "call": speaker}
        elif isinstance(speaker, self._graph_type):
            speaker = {"kind": "graph", "graph": speaker}
        if not isinstance(speaker, dict):
            return speaker
        if isinstance(speaker.get("graph"), self._graph_type):
            self.graphs[name], speaker["graph"] = speaker["graph"], name
        if isinstance(speaker.get("output"), type):
            speaker["output_schema"] = _schema_of(speaker.pop("output"))
        if "tools" in speaker:
            speaker["tools"] = [
                _registered(tools, re.sub(r"[^\w-]", "", _name_of(tool, "__name__")), tool)
                if callable(tool)
                else tool
                for tool in one_or_many(speaker["tools"])
            ]
        return self._with_call_named(speaker)

    def _with_call_named(self, section: Any) -> Any:
        """A function is named by its import path, so a new process can find a top-level one."""
        if isinstance(section, dict) and callable(function := section.get("call")):
            path = f"{_name_of(function, '__module__')}:{_name_of(function, '__qualname__')}"
            section["call"] = _registered(self.functions, re.sub(r"[^\w.:]", "_", path), function)
        return section

    def _plain(self, value: Any) -> Any:
        """A copy, since validation mends documents in place."""
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, Mapping):
            return {key: self._plain(item) for key, item in value.items()}
        return [self._plain(item) for item in value] if isinstance(value, list | tuple) else value


def _schema_of(kind: type) -> dict[str, Any]:
    """Of a pydantic model, a dataclass or a TypedDict."""
    try:
        if is_typeddict(kind):  # before Python 3.12, pydantic refuses those of `typing`
            return msgspec.json.schema(kind)
        return pydantic.TypeAdapter(kind).json_schema()
    except (pydantic.PydanticUserError, NameError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        message = f"`output` cannot be {kind.__name__}: {cause}"
        raise GraphError([Problem(file="<graph>", code="bad_schema", message=message)]) from None


def _name_of(function: Function, attribute: str) -> str:
    inner = getattr(function, "func", function)  # of a partial
    return str(getattr(inner, attribute, None) or getattr(type(inner), attribute))


def _registered(table: dict[str, Any], name: str, item: object) -> str:
    """Put `item` into the table, under a name that no other item has, and give that name."""
    while table.setdefault(name, item) != item:
        name += "_"
    return name
