"""The error body, and the statuses that it comes with."""

from http import HTTPStatus

from nextspeaker_protos.v1 import graphs_pb2
from nextspeaker_service.doors.http.errors import STATUSES
from nextspeaker_service.doors.http.openapi.schemas import Json, Schemas, reference

_MEANINGS = {
    400: "The input is malformed, or the conversation's state does not allow this.",
    401: "The token is missing, expired or not one of the server's.",
    403: "The token does not allow this, or the request's `Host` or `Origin` is not allowed.",
    404: "There is no such thing in the token's tenant.",
    409: "The id or name is taken, or the conversation has moved on.",
    413: "The input is past one of the server's limits.",
    429: "The tenant is at one of its caps.",
    500: "The server failed. Its log says why.",
    503: "The server cannot do this at the moment. Trying again may work.",
}
_HEADERS = {
    401: {"WWW-Authenticate": {"schema": {"type": "string", "const": "Bearer"}}},
    429: {"Retry-After": {"description": "In seconds.", "schema": {"type": "integer"}}},
}


def _name(status: int) -> str:
    # Python 3.13 renamed 413, and the document must not depend on the version.
    return "TooLarge" if status == 413 else HTTPStatus(status).phrase.replace(" ", "")


FAILURES = {str(it): {"$ref": f"#/components/responses/{_name(it)}"} for it in _MEANINGS}


def failure_responses(schemas: Schemas) -> Json:
    """What `FAILURES` refers to."""
    schemas.by_name["ErrorBody"] = _error_body()
    schemas.by_name["ErrorProblem"] = _error_problem(schemas)
    content = {"application/json": {"schema": reference("ErrorBody")}}
    return {
        _name(status): {"description": meaning, "content": content}
        | ({"headers": _HEADERS[status]} if status in _HEADERS else {})
        for status, meaning in _MEANINGS.items()
    }


def _error_body() -> Json:
    return {
        "type": "object",
        "description": "Why a call failed. A call that is refused stores nothing.",
        "required": ["code", "reason", "message", "details"],
        "properties": {
            "code": {
                "type": "string",
                "description": "The gRPC status code.",
                "enum": [*STATUSES, "INTERNAL"],
            },
            "reason": {"type": "string", "description": "A stable word for programs."},
            "message": {"type": "string", "description": "The cause, for people."},
            "details": {
                "type": "object",
                "description": "The variable parts of `message`.",
                "additionalProperties": {"type": "string"},
            },
            "problems": {
                "type": "array",
                "description": "For a graph that does not load: all that is wrong with it.",
                "items": reference("ErrorProblem"),
            },
        },
    }


def _error_problem(schemas: Schemas) -> Json:
    schemas.message(graphs_pb2.Problem.DESCRIPTOR)
    properties = schemas.by_name["Problem"]["properties"]
    return {
        "type": "object",
        "description": "A `Problem`, but with every field, and with `severity` as a plain word.",
        "required": list(properties),
        "properties": properties | {"severity": {"type": "string", "enum": ["error", "warning"]}},
    }
