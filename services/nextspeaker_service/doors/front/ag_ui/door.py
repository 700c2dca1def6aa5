"""The route. AG-UI's error is an HTTP status until the stream opens, and RUN_ERROR after that."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from ag_ui.core import BaseEvent, RunErrorEvent
from ag_ui.encoder import EventEncoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from nextspeaker.api.hosting import InputLimits, well_formed
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.ag_ui.requests import run_input
from nextspeaker_service.doors.front.ag_ui.run import Run
from nextspeaker_service.doors.front.requests import body_within, seat_and_author
from nextspeaker_service.doors.http.errors import as_known, error_response, handle_error
from nextspeaker_service.doors.http.streams import frame_stream


def application(gatekeeper: Gatekeeper, limits: InputLimits) -> ASGIApp:
    return Starlette(
        routes=[Route("/ag-ui/{graph:path}", partial(_run, gatekeeper, limits), methods=["POST"])],
        exception_handlers={HTTPException: handle_error},
    )


async def _run(gatekeeper: Gatekeeper, limits: InputLimits, request: Request) -> Response:
    try:
        admitted = await gatekeeper.admit(request.headers)
        body = await body_within(request, limits, admitted.quota)
        given = await without_stalling(run_input, body)
        graph = request.path_params["graph"]
        visit = await Visit.open(admitted, graph, given.thread_id, **seat_and_author(request))
        await (run := Run(visit, given)).store()
    except Exception as error:
        return error_response(as_known(error))
    return frame_stream(_frames(run.events()))


async def _frames(events: AsyncGenerator[BaseEvent, None]) -> AsyncGenerator[str, None]:
    encode = EventEncoder().encode
    try:
        async with aclosing(events):
            async for event in events:
                yield encode(event)
    except Exception as error:
        known = as_known(error)
        yield encode(RunErrorEvent(message=well_formed(str(known)), code=known.reason))
