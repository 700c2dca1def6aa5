"""Where each front door is. Its protocol's package is imported when somebody first knocks."""

import asyncio
import importlib

from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from nextspeaker.api.hosting import InputLimits, needing
from nextspeaker_service.access.gatekeeper import Gatekeeper

# By package: the extra that it needs, and its paths. Each package has `door.application`.
_DOORS = {
    "openai": ("console", ("/v1/chat/completions", "/v1/models{rest:path}")),
    "a2a": ("a2a", ("/a2a/{rest:path}",)),
    "ag_ui": ("ag-ui", ("/ag-ui/{rest:path}",)),
}


def front_doors(gatekeeper: Gatekeeper, limits: InputLimits) -> list[Route]:
    routes = []
    for package, (extra, paths) in _DOORS.items():
        door = _OpenedOnUse(f"{__package__}.{package}.door", extra, gatekeeper, limits)
        routes += [Route(path, door) for path in paths]
    return routes


class _OpenedOnUse:
    def __init__(self, module: str, extra: str, gatekeeper: Gatekeeper, limits: InputLimits):
        self._module = module
        self._extra = extra
        self._arguments = gatekeeper, limits
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            with needing(self._extra, "this route"):
                # On the loop, the import would hold up every conversation for a second or so.
                door = await asyncio.to_thread(importlib.import_module, self._module)
            self._app = self._app or door.application(*self._arguments)
        await self._app({**scope, "path_params": {}}, receive, send)  # it routes for itself
