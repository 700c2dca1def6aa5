"""What a Python tool returns or yields, as the text that the model reads."""

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from typing import Any

import pydantic_core

from nextspeaker.authoring.compiled import Function
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import byte_size
from nextspeaker.conversation.turn import Reply
from nextspeaker.conversation.values import Attachment
from nextspeaker.tools import functions
from nextspeaker.tools.threads import StartThread

# How Polars, Arrow, NumPy and their kin give all their data. Their `str` leaves rows out.
_EXPORTS = ("to_dicts", "to_pylist", "tolist", "to_list")


async def reply_of(call: Function, limits: InputLimits, thread: StartThread | None) -> Reply:
    """A plain function's result is read on its thread, where a generator's body may block."""

    def on_thread() -> object:
        result = call()
        needs_loop = inspect.isawaitable(result) or isinstance(result, AsyncIterator)
        return result if needs_loop else _as_reply(result, limits)

    async def on_loop(result: object) -> Reply:
        if isinstance(result, AsyncIterator):
            return await _drained(result, limits)
        return _as_reply(result, limits)

    result = await functions.call(on_thread if thread else call, thread=thread)
    reply: Reply = await functions.call(on_loop, result)
    return reply


class _Yielded:
    """A JSON list of a generator's items. The limit stops one that has no end."""

    def __init__(self, limits: InputLimits) -> None:
        self._limits = limits
        self._items: list[str] = []
        self._replies: list[Reply] = []
        self._size = 0

    def add(self, item: object) -> None:
        if isinstance(item, Reply):
            self._replies.append(item)
            item = item.text
        self._items.append(text := _as_json(item))
        self._size += byte_size(text) + 1
        self._limits.check_size("the result", self._size, "message_bytes")

    def reply(self) -> Reply:
        if len(self._replies) == len(self._items) == 1:
            return self._replies[0]
        return Reply(
            f"[{','.join(self._items)}]",
            next=next((it.next for it in reversed(self._replies) if it.next), None),
            variables={name: value for it in self._replies for name, value in it.variables.items()},
            attachments=[file for it in self._replies for file in it.attachments],
        )


async def _drained(items: AsyncIterator[object], limits: InputLimits) -> Reply:
    yielded = _Yielded(limits)
    async with AsyncExitStack() as stack:
        if inspect.isasyncgen(items):
            stack.push_async_callback(items.aclose)
        async for item in items:
            yielded.add(item)
    return yielded.reply()


def _as_reply(result: object, limits: InputLimits) -> Reply:
    if isinstance(result, Reply):
        return (
            replace(result, text=_as_json(result.data))
            if result.data and not result.text
            else result
        )
    if isinstance(result, Attachment):
        return Reply(attachments=[result])
    if not isinstance(result, Iterator):
        return Reply(result if isinstance(result, str) else _as_json(result))
    yielded = _Yielded(limits)
    with ExitStack() as stack:
        if inspect.isgenerator(result):
            stack.callback(result.close)
        for item in result:
            yielded.add(item)
    return yielded.reply()


def _as_json(value: object) -> str:
    try:
        return pydantic_core.to_json(value, fallback=lambda it: _data_of(it, str(it))).decode()
    except ValueError:
        return repr(_data_of(value, value))


def _data_of(value: Any, otherwise: object) -> object:
    """Tables and arrays are known by their methods, so that none of their libraries is imported."""
    if isinstance(value, type):
        return otherwise
    if hasattr(type(value), "iloc"):
        return _pandas_data(value)
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        value = value.astype(str)  # NumPy would give times as counts of nanoseconds
    for name in _EXPORTS:
        if callable(export := getattr(type(value), name, None)):
            return export(value)
    if hasattr(value, "__array__"):
        return value.__array__().tolist()
    return otherwise


def _pandas_data(table: Any) -> object:
    """A list of rows, unless that would lose the rows' labels or a column."""
    table = table.astype(object).where(table.notna(), None)
    is_numbered = table.index.names == [None] and list(table.index) == list(range(len(table)))
    if table.ndim == 1:
        if is_numbered:
            return table.tolist()
        table = table.to_frame()
    if is_numbered and table.columns.is_unique:
        return table.to_dict(orient="records")
    return {"index": list(table.index), "columns": list(table.columns), "data": table.to_numpy()}
