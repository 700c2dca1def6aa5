"""The console's files, and the calls that it alone makes. None of this is part of the API.

Each call asks its `Admission` about the RPC that gives the same facts, and is shown what that RPC
would show. So no rule about access is written in this folder.
"""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import msgspec
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from nextspeaker_service.access.admission import Admission
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.doors.console import caller, conversations, graphs, inbox
from nextspeaker_service.doors.console.drawings import Drawings
from nextspeaker_service.doors.http.same_site import CONTENT_POLICY

_FILES = Path(__file__).with_name("static")

_Call = Callable[[Admission, QueryParams], Awaitable[object]]


def console_routes(gatekeeper: Gatekeeper) -> list[BaseRoute]:
    drawings = Drawings()
    calls: dict[str, _Call] = {
        "caller": caller.describe,
        "counts": inbox.counts,
        "openings": inbox.openings,
        "changes": inbox.changes,
        "situation": conversations.situation,
        "speakers": conversations.speakers,
        "events": conversations.events_for_all_seats,
        "drawing": partial(conversations.drawing, drawings),
        "variables": graphs.variables,
        "graph": graphs.describe,
        "graph-drawing": partial(graphs.drawing, drawings),
    }
    return [
        Route("/", _page),
        *(Route(f"/console/{it}", partial(_answer, gatekeeper, calls[it])) for it in calls),
        Mount("/console", StaticFiles(directory=_FILES)),
    ]


async def _answer(gatekeeper: Gatekeeper, call: _Call, request: Request) -> Response:
    result = await call(await gatekeeper.admit(request.headers), request.query_params)
    if isinstance(result, Response):
        return result
    return Response(msgspec.json.encode(result), media_type="application/json")


def _page(_: Request) -> Response:
    """An import map has to be inline, so the policy allows that one script by its digest."""
    page = (_FILES / "index.html").read_text()
    (import_map,) = re.findall('<script type="importmap">(.*?)</script>', page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    policy = f"{CONTENT_POLICY}; script-src 'self' 'sha256-{digest}'"
    return HTMLResponse(page, headers={"content-security-policy": policy})
