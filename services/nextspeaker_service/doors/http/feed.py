"""WatchFeed as server-sent events."""

import re

from starlette.requests import Request
from starlette.responses import Response

from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.doors.http.streams import event_stream, flag, refuse_unknown
from nextspeaker_service.wire.rpcs import RPCS

_OPTIONS = ("cursor", "follow", "graph", "labels[NAME]")
_LABEL = re.compile(r"labels\[(.*)\]")


async def feed(gatekeeper: Gatekeeper, request: Request) -> Response:
    query = request.query_params
    refuse_unknown((key for key in query if not _LABEL.fullmatch(key)), _OPTIONS)
    arguments = {
        "cursor": request.headers.get("last-event-id") or query.get("cursor", ""),
        "follow": flag(request, "follow"),
        "graph": query.get("graph", ""),
        "labels": {named[1]: query[key] for key in query if (named := _LABEL.fullmatch(key))},
    }
    items = await gatekeeper.open_feed(arguments, request.headers)
    return event_stream(items, lambda it: (it.cursor, RPCS["WatchFeed"].response(it)))
