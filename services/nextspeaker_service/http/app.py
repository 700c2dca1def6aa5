"""The routes: each unary RPC, the events, and the console."""

import asyncio
from functools import partial
from pathlib import Path

from google.protobuf import json_format
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from nextspeaker import InvalidInputError, NextspeakerError
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.config import Config
from nextspeaker.text import excerpt
from nextspeaker_service import wire
from nextspeaker_service.access.gate import Gate
from nextspeaker_service.http.errors import error_response
from nextspeaker_service.http.events import events
from nextspeaker_service.http.same_site import SameSite
from nextspeaker_service.rpcs import RPCS, Rpc
from nextspeaker_service.svg import compact_svg

_CONSOLE = Path(__file__).with_name("console")
_ESCAPED_BYTES = 6  # what JSON may take for one byte of text
_MOST_ARROWS_DRAWN = 300  # past this, layout takes minutes and shows nothing


def application(gate: Gate, config: Config, own_host: str) -> ASGIApp:
    limits, server = config.input_limits, config.server
    largest = _ESCAPED_BYTES * (
        max(limits.message_bytes, limits.graph_bytes) + limits.variables_bytes
    )
    unary = (rpc for rpc in RPCS.values() if not rpc.descriptor.server_streaming)
    app = Starlette(
        routes=[
            *(
                Route(rpc.path, partial(_call, gate, rpc, largest), methods=["POST"])
                for rpc in unary
            ),
            Route("/v1/conversations/{conversation_id:path}/events", partial(events, gate)),
            Route("/", lambda _: FileResponse(_CONSOLE / "index.html")),
            Route("/console/graph", partial(_graph, gate)),
            Mount("/console", StaticFiles(directory=_CONSOLE)),
        ],
        exception_handlers={NextspeakerError: _as_response, Exception: _as_response},
    )
    with_cors = CORSMiddleware(
        app,
        allow_origins=server.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["authorization", "last-event-id", "traceparent"],
        expose_headers=["retry-after"],
    )
    return SameSite(with_cors, [own_host, *server.hosts], server.origins)


async def _call(gate: Gate, rpc: Rpc, largest: int, request: Request) -> Response:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > largest:
            message = f"the body is over {largest:,} bytes, far past input_limits.message_bytes"
            raise InvalidInputError(message, "TOO_LARGE", limit="message_bytes")
    try:
        parsed = json_format.Parse(bytes(body).strip() or b"{}", rpc.request_class())
    except (json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        message = f"the body is not a {rpc.descriptor.input_type.name}: {excerpt(str(error), 400)}"
        raise InvalidInputError(message, "BAD_JSON") from None
    result = await gate.call(rpc.method, rpc.arguments(parsed), request.headers)
    return Response(wire.to_json(rpc.response(result)), media_type="application/json")


async def _graph(gate: Gate, request: Request) -> Response:
    """For the console alone, and so not part of the API."""
    graph = await gate.graph_of(request.query_params.get("conversation_id", ""), request.headers)
    diagram = diagram_of(graph)
    picture = (
        await asyncio.to_thread(compact_svg, diagram)
        if len(diagram.arrows) <= _MOST_ARROWS_DRAWN
        else ""
    )
    nodes = [{"id": node.id, "name": node.label, "kind": node.kind} for node in diagram.nodes]
    return JSONResponse({"svg": picture, "nodes": nodes})


def _as_response(_: Request, error: Exception) -> Response:
    unexpected = NextspeakerError("the server failed; its log says why", "INTERNAL")
    return error_response(error if isinstance(error, NextspeakerError) else unexpected)
