"""The document: a path for each route, and what they share."""

import json
from functools import cache
from importlib.metadata import version

from nextspeaker.api.hosting.serving import Scope
from nextspeaker_service.access.policy import CREDENTIALS
from nextspeaker_service.doors.http.openapi.comments import comment_on
from nextspeaker_service.doors.http.openapi.failures import FAILURES, failure_responses
from nextspeaker_service.doors.http.openapi.schemas import Json, Schemas
from nextspeaker_service.wire.rpcs import RPCS, SERVICES, Rpc

_DESCRIPTION = """\
Conversations between models, people and code that never leave their graph.

Bodies are proto3 JSON, with the protos' own field names. A response leaves out each field that \
has its default value: 0, false, "", an empty list or map, or an enum's first value. 64-bit \
numbers are strings. Later versions add fields and kinds of event, so skip those that you do \
not know.

Descriptions name failures by their gRPC status code, which is an error's `code`.

The OpenAI, A2A and AG-UI routes follow their own specifications, and are left out."""
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "An API key or a person's JWT. A server whose config has no `auth` needs none.",
}
_DOWNLOAD = "Downloads a file. NOT_FOUND unless the viewer hears an event that holds it."


@cache
def document(*, needs_token: bool) -> bytes:
    schemas = Schemas()
    unary = (rpc for rpc in RPCS.values() if not rpc.descriptor.server_streaming)
    paths = {rpc.path: {"post": _call(rpc, schemas)} for rpc in unary}
    for path, describe in _GET_ROUTES.items():
        paths[path] = {"get": describe(path, schemas)}
    responses = failure_responses(schemas)
    whole = {
        "openapi": "3.1.0",
        "info": {
            "title": "nextspeaker",
            "version": version("nextspeaker"),
            "description": _DESCRIPTION,
        },
        "servers": [{"url": "/"}],
        "security": [{"bearer": []}] if needs_token else [{}, {"bearer": []}],
        "tags": [{"name": it.name, "description": comment_on(it.name)} for it in SERVICES],
        "paths": paths,
        "components": {
            "schemas": dict(sorted(schemas.by_name.items())),
            "responses": responses,
            "securitySchemes": {"bearer": _BEARER},
        },
    }
    return json.dumps(whole, indent=2).encode() + b"\n"


def _call(rpc: Rpc, schemas: Schemas) -> Json:
    request, response = rpc.descriptor.input_type, rpc.descriptor.output_type
    body = {"required": True, "content": {"application/json": {"schema": schemas.request(request)}}}
    content = {"application/json": {"schema": schemas.message(response)}}
    answer = {"description": "It succeeded.", "content": content}
    return _operation(rpc, {"200": answer}) | {"requestBody": body}


def _events(path: str, schemas: Schemas) -> Json:
    rpc = RPCS["WatchConversation"]
    stream = _stream(rpc, schemas, "its `seq`, which a delta lacks")
    over = {"description": "`Last-Event-ID` is the last event of a conversation that has ended."}
    parameters = [*_parameters(rpc, path, schemas), _last_event_id("after_seq")]
    return _operation(rpc, {"200": stream, "204": over}) | {"parameters": parameters}


def _feed(path: str, schemas: Schemas) -> Json:
    rpc = RPCS["WatchFeed"]
    stream = _stream(rpc, schemas, "its `cursor`")
    parameters = [*_parameters(rpc, path, schemas), _last_event_id("cursor")]
    return _operation(rpc, {"200": stream}) | {"parameters": parameters}


def _download(path: str, schemas: Schemas) -> Json:
    rpc = RPCS["GetAttachment"]
    file = {
        "description": "The bytes. A type that a browser could run is `application/octet-stream`.",
        "headers": {
            "Content-Disposition": {"description": "Has its name.", "schema": {"type": "string"}}
        },
        "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}},
    }
    parameters = _parameters(rpc, path, schemas)
    return _operation(rpc, {"200": file}, _DOWNLOAD) | {"parameters": parameters}


_GET_ROUTES = {
    "/v1/conversations/{conversation_id}/events": _events,
    "/v1/conversations/{conversation_id}/attachments/{attachment_id}": _download,
    "/v1/feed": _feed,
}


def _operation(rpc: Rpc, successes: Json, description: str = "") -> Json:
    service, name = rpc.descriptor.containing_service.name, rpc.descriptor.name
    description = description or comment_on(f"{service}.{name}")
    if rpc.operation.scope > Scope.PERSON:
        description += f"\n\nWith `auth`, it needs {CREDENTIALS[rpc.operation.scope]}."
    return {
        "operationId": name,
        "summary": name,
        "tags": [service],
        "description": description,
        "responses": successes | FAILURES,
    }


def _parameters(rpc: Rpc, path: str, schemas: Schemas) -> list[Json]:
    """A request's fields are in the path if it names them, and otherwise in the query."""
    request, parameters = rpc.descriptor.input_type, list[Json]()
    for field in request.fields:
        is_in_path = f"{{{field.name}}}" in path
        parameter: Json = {
            "name": field.name,
            "in": "path" if is_in_path else "query",
            "required": is_in_path,
            "description": comment_on(f"{request.name}.{field.name}"),
            "schema": schemas.field(field),
        }
        if field.message_type:  # a map, written as labels[NAME]=VALUE
            parameter |= {"style": "deepObject", "explode": True}
        parameters.append(parameter)
    return parameters


def _last_event_id(cursor: str) -> Json:
    return {
        "name": "Last-Event-ID",
        "in": "header",
        "description": f"The last `id` that you were sent. It overrides `{cursor}`.",
        "schema": {"type": "string"},
    }


def _stream(rpc: Rpc, schemas: Schemas, id_is: str) -> Json:
    """OpenAPI 3.1 has no keyword for a stream's items, hence the extension."""
    item = rpc.descriptor.output_type
    description = (
        f"Server-sent events. Each `data` is one `{item.name}` as JSON, and `id` is {id_is}. "
        "A failure after the start is an event of type `error`, whose `data` is an `ErrorBody`."
    )
    content = {"schema": {"type": "string"}, "x-data-schema": schemas.message(item)}
    return {"description": description, "content": {"text/event-stream": content}}
