"""Putting streamed tool calls together, however the server numbers and splits them."""

import json
from typing import Any

from nextspeaker.providers.calls import ToolCall

_KNOWN_KEYS = ("index", "id", "type", "function")
_MOST_PIECES_TRIED = 1000  # or a server that repeats the name could make this quadratic


class ToolCallReader:
    def __init__(self) -> None:
        self._calls: list[tuple[ToolCall, list[str]]] = []
        self._by_index: dict[object, tuple[ToolCall, list[str]]] = {}
        self._by_id: dict[str, tuple[ToolCall, list[str]]] = {}
        self._extras: dict[str, list[Any]] = {}

    @property
    def calls(self) -> list[ToolCall]:
        for call, pieces in self._calls:
            call.arguments = "".join(pieces)
        return [call for call, _ in self._calls if call.name]

    @property
    def extras(self) -> dict[str, Any]:
        return {key: _joined(pieces) for key, pieces in self._extras.items()}

    def add_extra(self, key: str, piece: Any) -> None:
        self._extras.setdefault(key, []).append(piece)

    def add(self, part: dict[str, Any]) -> None:
        function = part["function"] if isinstance(part.get("function"), dict) else {}
        index, call_id = str(part.get("index")), str(part.get("id") or "")
        name, arguments = str(function.get("name") or ""), function.get("arguments") or ""
        call, pieces = self._call_for(index, call_id, name)
        call.id, call.name = call.id or call_id, call.name or name
        call.extras |= {k: v for k, v in part.items() if k not in _KNOWN_KEYS and v is not None}
        pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def _call_for(self, index: str, call_id: str, name: str) -> tuple[ToolCall, list[str]]:
        """Some servers give no index, or 0 for every call. A name then starts a new one."""
        found = self._by_id.get(call_id) if index == "None" else None
        if found := found or self._by_index.get(index):
            call, pieces = found
            other_id = call_id and call.id and call_id != call.id
            if not (name and call.name and (other_id or _is_whole(pieces))):
                return found
        self._calls.append(found := (ToolCall(), []))
        self._by_index[index] = found
        if call_id:
            self._by_id[call_id] = found
        return found


def _is_whole(pieces: list[str]) -> bool:
    if not (0 < len(pieces) <= _MOST_PIECES_TRIED and pieces[-1].rstrip().endswith("}")):
        return False
    try:
        json.loads("".join(pieces))
    except (ValueError, RecursionError):
        return False
    return True


def _joined(pieces: list[Any]) -> Any:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(isinstance(piece, list) for piece in pieces):
        return [item for piece in pieces for item in piece]
    return pieces[-1]
