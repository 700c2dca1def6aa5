"""The routes: chat completions, and the graphs as models."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote

from openai import BaseModel
from openai.types import Model
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from nextspeaker import GraphInfo, NextspeakerError
from nextspeaker.api.hosting import InputLimits
from nextspeaker.api.hosting.serving import arguments
from nextspeaker.api.hosting.visits import Preview
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.openai.answers import Answer
from nextspeaker_service.doors.front.openai.errors import error_body, error_response
from nextspeaker_service.doors.front.openai.requests import ChatRequest
from nextspeaker_service.doors.front.openai.utterances import utterance_of
from nextspeaker_service.doors.front.requests import body_within, decoded, header, seat_and_author
from nextspeaker_service.doors.http.errors import as_known, no_route
from nextspeaker_service.doors.http.streams import frame_stream
from nextspeaker_service.wire.rpcs import RPCS

_CONVERSATION_ID = "X-Conversation-Id"


def application(gatekeeper: Gatekeeper, limits: InputLimits) -> ASGIApp:
    door = _Door(gatekeeper, limits)
    return Starlette(
        routes=[
            Route("/v1/chat/completions", door.complete, methods=["POST"]),
            Route("/v1/models", door.list_models),
            Route("/v1/models/{name:path}", door.get_model),
        ],
        exception_handlers=dict.fromkeys(
            [NextspeakerError, HTTPException, Exception], _handle_error
        ),
    )


class _Door:
    def __init__(self, gatekeeper: Gatekeeper, limits: InputLimits) -> None:
        self._gatekeeper = gatekeeper
        self._limits = limits

    async def complete(self, request: Request) -> Response:
        # Until a visit has an id of its own, an error gives one that is free to use.
        named = request.headers.get(_CONVERSATION_ID)
        headers = {_CONVERSATION_ID: named or arguments.new_conversation_id("", "")}
        try:
            response = await self._complete(request, headers)
        except Exception as error:
            response = error_response(as_known(error))
        response.headers.update(headers)
        return response

    async def _complete(self, request: Request, headers: dict[str, str]) -> Response:
        admitted = await self._gatekeeper.admit(request.headers)
        body = await body_within(request, self._limits, admitted.quota)
        chat = decoded(body, ChatRequest, "a request for a chat completion")
        named, key = header(request, _CONVERSATION_ID), header(request, "Idempotency-Key")
        visit = await Visit.open(
            admitted,
            chat.model,
            named,
            default_author=chat.author,
            message_id=key,
            **seat_and_author(request),
        )
        if not named:
            headers[_CONVERSATION_ID] = quote(visit.conversation_id)
        receipt = await visit.say(await utterance_of(chat, visit, key))
        if not (named or key):
            headers["X-Should-Retry"] = "false"  # an SDK's retry would start another conversation
        missed = [it for it in await visit.missed(receipt) if not chat.has_seen(it.message.text)]
        heard = visit.hear(receipt.seq, Preview.UNCHECKED if chat.stream else Preview.NONE)
        answer = Answer(visit, chat.model, receipt.seq, missed, heard)
        if chat.stream:
            return frame_stream(_frames(answer.chunks(chat.wants_usage)))
        return JSONResponse((await answer.completion()).to_dict())

    async def list_models(self, request: Request) -> Response:
        admitted, operation = (
            await self._gatekeeper.admit(request.headers),
            RPCS["ListGraphs"].operation,
        )
        graphs = list(page := await admitted.call(operation, {}))
        while token := page.next_page_token:
            graphs += (page := await admitted.call(operation, {"page_token": token}))
        return JSONResponse({"object": "list", "data": [_model(it).to_dict() for it in graphs]})

    async def get_model(self, request: Request) -> Response:
        operation = RPCS["GetGraph"].operation
        graph = await self._gatekeeper.call(operation, request.path_params, request.headers)
        return JSONResponse(_model(graph).to_dict())


def _model(graph: GraphInfo) -> Model:
    return Model(id=graph.name, object="model", created=0, owned_by="nextspeaker")


async def _frames(chunks: AsyncGenerator[BaseModel, None]) -> AsyncGenerator[str, None]:
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                yield f"data: {json.dumps(chunk.to_dict())}\n\n"
    except Exception as error:
        yield f"data: {json.dumps(error_body(as_known(error)))}\n\n"
    else:
        yield "data: [DONE]\n\n"


def _handle_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return error_response(as_known(error))
    response = error_response(no_route(request, error.status_code))
    response.headers.update(error.headers or {})
    return response
