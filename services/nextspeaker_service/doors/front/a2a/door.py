"""The routes: a graph's JSON-RPC endpoint, and its agent card."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import quote

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, VERSION_HEADER
from a2a.utils.errors import InvalidRequestError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from nextspeaker import InvalidInputError, NextspeakerError, NotFoundError, PermissionDeniedError
from nextspeaker.api.hosting import InputLimits
from nextspeaker.api.hosting.serving import arguments, without_stalling
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.doors.front.a2a.agent import Agent, Events
from nextspeaker_service.doors.front.a2a.calls import Call, call_in, envelope_in
from nextspeaker_service.doors.front.a2a.cards import full_card, generic_card
from nextspeaker_service.doors.front.a2a.errors import RequestId, error_body, error_response
from nextspeaker_service.doors.front.requests import body_within, seat_and_author
from nextspeaker_service.doors.http.errors import handle_error
from nextspeaker_service.doors.http.streams import frame_stream

_METHODS: dict[str, Any] = {
    "SendMessage": Agent.send,
    "SendStreamingMessage": Agent.stream,
    "GetTask": Agent.get,
    "ListTasks": Agent.list,
    "CancelTask": Agent.cancel,
    "SubscribeToTask": Agent.subscribe,
}


def application(gatekeeper: Gatekeeper, limits: InputLimits) -> ASGIApp:
    door = _Door(gatekeeper, limits)
    return Starlette(
        routes=[
            Route(f"/a2a{AGENT_CARD_WELL_KNOWN_PATH}", _card_of_no_graph),
            Route(f"/a2a/{{graph:path}}{AGENT_CARD_WELL_KNOWN_PATH}", door.card),
            Route("/a2a/{graph:path}", door.call, methods=["POST"]),
        ],
        exception_handlers=dict.fromkeys([NextspeakerError, HTTPException], handle_error),
    )


class _Door:
    def __init__(self, gatekeeper: Gatekeeper, limits: InputLimits) -> None:
        self._gatekeeper = gatekeeper
        self._limits = limits
        self._needs_token = gatekeeper.config.auth.is_on

    async def card(self, request: Request) -> Response:
        card = generic_card(_url_of(request))
        if "authorization" in request.headers or not self._needs_token:
            admitted = await self._gatekeeper.admit(request.headers)
            with suppress(PermissionDeniedError):
                card = await self._full_card(admitted, request)
        return JSONResponse(agent_card_to_dict(card))

    async def call(self, request: Request) -> Response:
        request_id = None
        try:
            admitted = await self._gatekeeper.admit(request.headers)
            envelope = envelope_in(await self._body_of(request, admitted))
            request_id = envelope.id
            call = await without_stalling(call_in, envelope, _version_of(request))
            result = await self._result_of(call, admitted, request)
            if isinstance(result, AsyncGenerator):
                return frame_stream(_frames(request_id, call, result))
            return JSONResponse(_success(request_id, call.as_json(result)))
        except Exception as error:
            return error_response(request_id, error)

    async def _body_of(self, request: Request, admitted: Admission) -> bytes:
        try:
            return await body_within(request, self._limits, admitted.quota)
        except InvalidInputError as error:
            raise InvalidRequestError(str(error), {"reason": error.reason}) from None

    async def _result_of(self, call: Call, admitted: Admission, request: Request) -> Any:
        if call.method == "GetExtendedAgentCard":
            return await self._full_card(admitted, request)
        agent = Agent(admitted, _graph_of(request), **seat_and_author(request))
        return await _METHODS[call.method](agent, call.params)

    async def _full_card(self, admitted: Admission, request: Request) -> types.AgentCard:
        graph, url = _graph_of(request), _url_of(request)
        return await full_card(admitted, graph, url, needs_token=self._needs_token)


async def _card_of_no_graph(request: Request) -> Response:
    """Where a client ends up that resolves the card's path as a browser would."""
    message = "the path names no graph; give the client /a2a/GRAPH/, with the last slash"
    raise NotFoundError(message, "NO_ROUTE")


def _graph_of(request: Request) -> str:
    return arguments.identifier("the graph's name", request.path_params["graph"].removesuffix("/"))


def _url_of(request: Request) -> str:
    return f"{request.base_url}a2a/{quote(_graph_of(request))}"


def _version_of(request: Request) -> str:
    return request.headers.get(VERSION_HEADER) or request.query_params.get(VERSION_HEADER, "")


def _success(request_id: RequestId, result: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


async def _frames(request_id: RequestId, call: Call, events: Events) -> AsyncGenerator[str, None]:
    try:
        async with aclosing(events):
            async for event in events:
                yield f"data: {json.dumps(_success(request_id, call.as_json(event)))}\n\n"
    except Exception as error:
        yield f"event: error\ndata: {json.dumps(error_body(request_id, error))}\n\n"
