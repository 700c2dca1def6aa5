"""Putting streamed tool calls together, however the server numbers, splits or repeats them."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from nextspeaker.base.effort import spend
from nextspeaker.providers.calls import ToolCall

BLOCK_LABELS = ("type", "index", "format")  # which each fragment of a reasoning block repeats

_KNOWN_KEYS = ("index", "id", "type", "function")
_LONGEST_TIDIED = 16_384
_MOST_PIECES_TRIED = 1000  # or a server that repeats the name could make this quadratic
_SPACES = re.compile(r"\s*")
_NO_ARGUMENTS = "{}"
_STREAMED_FIELDS = ("text", "summary")


class ToolCallReader:
    def __init__(self) -> None:
        self._calls: list[tuple[ToolCall, list[str]]] = []
        self._by_index: dict[object, tuple[ToolCall, list[str]]] = {}
        self._by_id: dict[str, tuple[ToolCall, list[str]]] = {}
        self._extras: dict[str, list[Any]] = {}

    @property
    def calls(self) -> list[ToolCall]:
        named = [
            replace(call, arguments=_arguments("".join(pieces)))
            for call, pieces in self._calls
            if call.name
        ]
        return _each_once(named)

    @property
    def written(self) -> str:
        """For an estimate of tokens, which is not worth tidying long arguments for."""
        sent = "".join([call.name + "".join(pieces) for call, pieces in self._calls])
        if len(sent) > _LONGEST_TIDIED:
            return sent
        return "".join(call.name + call.arguments for call in self.calls)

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
            call_id = call_id or call.id  # it may be the same call again
        self._calls.append(found := (ToolCall(id=call_id), []))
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


def _arguments(sent: str) -> str:
    """Some servers send `{}` or `null` first, send them twice, or send them as a JSON string."""
    spend(len(sent))
    values, at, text = {}, 0, sent.strip()
    try:
        while at < len(text):
            value, end = json.JSONDecoder().raw_decode(text, at)
            written = value if isinstance(value, str) else text[at:end]
            values[_meaning(written)] = written
            at = end + len(_SPACES.findall(text[end : end + 100])[0])
    except (ValueError, RecursionError):
        return sent
    real = [written for meaning, written in values.items() if meaning != _NO_ARGUMENTS]
    if len(real) > 1 or not values:
        return sent
    return real[0] if real else _NO_ARGUMENTS


def _meaning(arguments: str) -> str:
    """The same for arguments that differ only in layout, order, 5.0 for 5, or a null."""
    with suppress(ValueError, RecursionError):
        value = json.loads(arguments.strip() or "null", parse_float=_whole_if_possible)
        if isinstance(value, dict) and any(it is not None for it in value.values()):
            value = {key: it for key, it in value.items() if it is not None}
        return _NO_ARGUMENTS if value is None else json.dumps(value, sort_keys=True)
    return arguments


def _whole_if_possible(number: str) -> float:
    return int(value) if (value := float(number)).is_integer() else value


def _each_once(calls: list[ToolCall]) -> list[ToolCall]:
    """One id with other real arguments is another call: some servers give every call the same."""
    kept: list[ToolCall] = []
    seen: dict[tuple[str, str], dict[str, ToolCall]] = {}
    for call in calls:
        meaning = _meaning(call.arguments)
        same_id = seen.setdefault((call.id, call.name), {}) if call.id else {}
        if first := same_id.pop(_NO_ARGUMENTS, None):
            first.arguments, same_id[meaning] = call.arguments, first
        elif meaning == _NO_ARGUMENTS:
            first = next(iter(same_id.values()), None)
        else:
            first = same_id.get(meaning)
        if first:
            first.extras |= call.extras
        else:
            kept.append(same_id.setdefault(meaning, call))
    return kept


def _blocks(fragments: list[Any]) -> list[Any]:
    """A signature covers a whole block of reasoning, and comes with the block's last fragment."""
    if not all(isinstance(fragment, dict) for fragment in fragments):
        return fragments
    blocks = []
    for _, group in groupby(fragments, key=lambda it: (it.get("type"), it.get("index"))):
        parts: list[dict[str, Any]] = []
        for fragment in group:
            if parts and not _continues(parts[-1], fragment):
                blocks.append(_merged(parts))
                parts = []
            parts.append(fragment)
        blocks.append(_merged(parts))
    return blocks


def _continues(last: dict[str, Any], fragment: dict[str, Any]) -> bool:
    is_signed = last.get("signature") and last.get("signature") != fragment.get("signature")
    has_words = any(fragment.get(key) for key in _STREAMED_FIELDS)
    other_id = last.get("id") and fragment.get("id") and last["id"] != fragment["id"]
    return not ("data" in fragment or other_id or (is_signed and has_words))  # `data` comes whole


def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    block = parts[0] | {k: v for part in parts for k, v in part.items() if v not in (None, "")}
    for key in _STREAMED_FIELDS:
        if isinstance(block.get(key), str):
            block[key] = "".join(str(part.get(key) or "") for part in parts)
    return block


def _joined(pieces: list[Any]) -> Any:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(isinstance(piece, list) for piece in pieces):
        return _blocks([item for piece in pieces for item in piece])
    return pieces[-1]
