"""WatchConversation as server-sent events."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from nextspeaker import Event, InvalidInputError, NextspeakerError
from nextspeaker.api.hosting import quoted, suggest
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.doors.http.errors import error_body
from nextspeaker_service.wire import values

_KEEP_ALIVE_SECONDS = 15
_FLAGS = {"": True, "true": True, "1": True, "false": False, "0": False}
_OPTIONS = ("after_seq", "follow", "viewer", "skip_deltas")


async def events(gatekeeper: Gatekeeper, request: Request) -> Response:
    watch = await gatekeeper.open_watch(_arguments(request), request.headers)
    if watch.is_over and "last-event-id" in request.headers:
        return Response(status_code=204)  # or an EventSource would come back for ever
    return StreamingResponse(
        _frames(watch.events),
        media_type="text/event-stream",
        headers={"x-accel-buffering": "no"},
    )


def _arguments(request: Request) -> dict[str, Any]:
    query = request.query_params
    for name in query.keys() - {*_OPTIONS}:
        raise InvalidInputError(
            f"unknown option {quoted(name)}; {suggest(name, _OPTIONS)}", "BAD_REQUEST"
        )
    cursor = request.headers.get("last-event-id") or query.get("after_seq") or "0"
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        message = f"after_seq or Last-Event-ID must be an event's seq, not {quoted(cursor)}"
        raise InvalidInputError(message, "BAD_NUMBER")
    flags = {name: _FLAGS.get(query.get(name, "0").lower()) for name in ("follow", "skip_deltas")}
    if None in flags.values():
        raise InvalidInputError("follow and skip_deltas are true or false", "BAD_REQUEST")
    return {
        **request.path_params,
        "after_seq": int(cursor),
        "viewer": query.get("viewer", ""),
        **flags,
    }


async def _frames(stream: AsyncGenerator[Event, None]) -> AsyncIterator[str]:
    frames: asyncio.Queue[str | None] = asyncio.Queue(1)

    async def read() -> None:
        try:
            async with aclosing(stream):
                async for event in stream:
                    cursor = f"id: {event.seq}\n" if event.seq else ""
                    await frames.put(
                        f"{cursor}data: {values.to_json(values.event_to_message(event))}\n\n"
                    )
        except NextspeakerError as error:
            await frames.put(f"event: error\ndata: {json.dumps(error_body(error))}\n\n")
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
