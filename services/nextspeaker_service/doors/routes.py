"""The HTTP routes: each unary RPC, the events, the feed, the front doors and the console."""

from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from nextspeaker import NextspeakerError
from nextspeaker.api.hosting import InputLimits
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker_service.access import policy
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.doors.console.routes import console_routes
from nextspeaker_service.doors.front.routes import front_doors
from nextspeaker_service.doors.http.attachments import download
from nextspeaker_service.doors.http.bodies import body_of, largest_body
from nextspeaker_service.doors.http.errors import handle_error
from nextspeaker_service.doors.http.events import events
from nextspeaker_service.doors.http.feed import feed
from nextspeaker_service.doors.http.same_site import SameSite
from nextspeaker_service.wire import requests, values
from nextspeaker_service.wire.rpcs import RPCS, Rpc


def application(gatekeeper: Gatekeeper, limits: InputLimits, own_host: str) -> ASGIApp:
    server = gatekeeper.config.server
    unary = (rpc for rpc in RPCS.values() if not rpc.descriptor.server_streaming)
    app = Starlette(
        routes=[
            *(
                Route(rpc.path, partial(_call, gatekeeper, rpc, limits), methods=["POST"])
                for rpc in unary
            ),
            Route(
                "/v1/conversations/{conversation_id:path}/attachments/{attachment_id}",
                partial(download, gatekeeper),
            ),
            Route("/v1/conversations/{conversation_id:path}/events", partial(events, gatekeeper)),
            Route("/v1/feed", partial(feed, gatekeeper)),
            *front_doors(gatekeeper, limits),
            Route("/openapi.json", partial(_openapi, gatekeeper)),
            *console_routes(gatekeeper),
        ],
        exception_handlers=dict.fromkeys(
            [NextspeakerError, HTTPException, ClientDisconnect, Exception], handle_error
        ),
    )
    with_cors = CORSMiddleware(
        app,
        allow_origins=server.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],  # the origin is what is trusted, and each tracer adds its own
        expose_headers=["retry-after", "x-conversation-id", "x-should-retry"],
    )
    return SameSite(with_cors, [own_host, *server.hosts], server.origins)


async def _call(
    gatekeeper: Gatekeeper, rpc: Rpc, limits: InputLimits, request: Request
) -> Response:
    admitted = await gatekeeper.admit(request.headers)
    policy.check_scope(admitted.caller, rpc.operation)  # before a large body is read
    body = await body_of(request, largest_body(rpc, limits), limits, admitted.quota)
    arguments = await without_stalling(requests.from_json, rpc, body, limits)
    result = await admitted.call(rpc.operation, arguments)
    text = await without_stalling(lambda: values.to_json(rpc.response(result)))
    return Response(text + "\n", media_type="application/json")


def _openapi(gatekeeper: Gatekeeper, _: Request) -> Response:
    """It holds nothing of any tenant, so it needs no token."""
    from nextspeaker_service.doors.http.openapi.document import document

    body = document(needs_token=gatekeeper.config.auth.is_on)
    return Response(body, media_type="application/json")
