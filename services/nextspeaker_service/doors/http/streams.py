"""Server-sent events, and the options that a stream takes in its URL."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Iterable
from contextlib import aclosing
from typing import TypeVar

from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from nextspeaker import InvalidInputError, NextspeakerError
from nextspeaker.api.hosting import quoted, suggest
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker_service.doors.http.errors import error_body
from nextspeaker_service.wire import values

_Item = TypeVar("_Item")
# An item's cursor, or "" if it has none, and what to send.
_Describe = Callable[[_Item], tuple[str, Message]]

_KEEP_ALIVE_SECONDS = 15
_FLAGS = {"": True, "true": True, "1": True, "false": False, "0": False}


def refuse_unknown(options: Iterable[str], known: Collection[str]) -> None:
    for name in set(options).difference(known):
        message = f"unknown option {quoted(name)}; {suggest(name, known)}"
        raise InvalidInputError(message, "BAD_REQUEST")


def flag(request: Request, name: str) -> bool:
    if (value := _FLAGS.get(request.query_params.get(name, "0").lower())) is None:
        raise InvalidInputError(f"{name} is true or false", "BAD_REQUEST")
    return value


def event_stream(stream: AsyncGenerator[_Item, None], describe: _Describe[_Item]) -> Response:
    def frame_of(item: _Item) -> str:
        cursor, message = describe(item)
        id_line = cursor and f"id: {cursor}\n"
        return f"{id_line}data: {values.to_json(message)}\n\n"

    async def frames() -> AsyncGenerator[str, None]:
        try:
            async with aclosing(stream):
                async for item in stream:
                    yield await without_stalling(frame_of, item)
        except NextspeakerError as error:
            yield f"event: error\ndata: {json.dumps(error_body(error))}\n\n"

    return frame_stream(frames())


def frame_stream(frames: AsyncGenerator[str, None]) -> Response:
    """Whole server-sent events, with a comment between them whenever they are long in coming."""
    return StreamingResponse(
        _kept_alive(frames), media_type="text/event-stream", headers={"x-accel-buffering": "no"}
    )


async def _kept_alive(stream: AsyncGenerator[str, None]) -> AsyncIterator[str]:
    frames: asyncio.Queue[str | None] = asyncio.Queue(1)

    async def read() -> None:
        async with aclosing(stream):
            async for frame in stream:
                await frames.put(frame)
        await frames.put(None)

    reader = asyncio.create_task(read())
    try:
        while not (reader.done() and frames.empty()):
            try:
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    frame = await frames.get()
            except TimeoutError:
                frame = ": still here\n\n"
            if frame is None:
                break
            yield frame
    finally:
        reader.cancel()
