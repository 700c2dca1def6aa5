"""WatchConversation as server-sent events."""

from collections.abc import AsyncGenerator
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from nextspeaker import Event, InvalidInputError
from nextspeaker.api.hosting import quoted
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.doors.http.streams import event_stream, flag, refuse_unknown
from nextspeaker_service.wire import values

_OPTIONS = ("after_seq", "follow", "viewer", "skip_deltas")


async def events(gatekeeper: Gatekeeper, request: Request) -> Response:
    watch = await gatekeeper.open_watch(_arguments(request), request.headers)
    if watch.is_over and "last-event-id" in request.headers:
        return Response(status_code=204)  # or an EventSource would come back for ever
    return stream_of_events(watch.events)


def stream_of_events(events: AsyncGenerator[Event, None]) -> Response:
    return event_stream(events, lambda it: (str(it.seq or ""), values.event_to_message(it)))


def seq_in(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        message = f"after_seq or Last-Event-ID must be an event's seq, not {quoted(cursor)}"
        raise InvalidInputError(message, "BAD_NUMBER")
    return int(cursor)


def _arguments(request: Request) -> dict[str, Any]:
    refuse_unknown(query := request.query_params, _OPTIONS)
    cursor = request.headers.get("last-event-id") or query.get("after_seq") or "0"
    return {
        **request.path_params,
        "after_seq": seq_in(cursor),
        "viewer": query.get("viewer", ""),
        "follow": flag(request, "follow"),
        "skip_deltas": flag(request, "skip_deltas"),
    }
