"""The console's files, and the calls that it alone makes. None of this is part of the API."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from functools import lru_cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from nextspeaker.api.hosting import excerpt
from nextspeaker.api.hosting.graphs import Plan, diagram_of, dot
from nextspeaker.api.hosting.serving import logger
from nextspeaker_service.access.gatekeeper import Gatekeeper

_FILES = Path(__file__).with_name("static")
_MOST_ARROWS = 300  # past this, layout takes minutes and shows nothing
_LAYOUT_SECONDS = 30
_LAYOUTS_AT_ONCE = 2
_LAYOUTS_KEPT = 64


class Console:
    def __init__(self, gatekeeper: Gatekeeper) -> None:
        self._gatekeeper = gatekeeper
        self._slots = asyncio.Semaphore(_LAYOUTS_AT_ONCE)
        self._layout = lru_cache(_LAYOUTS_KEPT)(lambda it: asyncio.create_task(self._lay_out(it)))

    @property
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/", lambda _: FileResponse(_FILES / "index.html")),
            Route("/console/speakers", self._speakers),
            Route("/console/drawing", self._drawing),
            Mount("/console", StaticFiles(directory=_FILES)),
        ]

    async def _speakers(self, request: Request) -> Response:
        plan = await self._plan(request)
        return JSONResponse(
            [
                {
                    "name": name,
                    "kind": it.kind,
                    "sets": it.sets,
                    "form": list(it.output.fields) if it.output else None,
                    "queues": it.when_busy in ("queue", "interrupt") and plan.may_queue(name),
                    "has_model": name in plan.model_speakers,
                }
                for name, it in plan.speakers.items()
            ]
        )

    async def _drawing(self, request: Request) -> Response:
        diagram, picture = diagram_of(await self._plan(request)), ""
        if len(diagram.arrows) <= _MOST_ARROWS:
            # Graphviz sets a label right against its edge.
            arrows = [it._replace(label=it.label and f"  {it.label}  ") for it in diagram.arrows]
            picture = await asyncio.shield(self._layout(dot(diagram._replace(arrows=arrows))))
        nodes = [
            {"id": node.id, "name": node.label, "kind": node.kind, "group": node.group}
            for node in diagram.nodes
        ]
        return JSONResponse({"svg": picture, "nodes": nodes})

    async def _plan(self, request: Request) -> Plan:
        conversation_id = request.query_params.get("conversation_id", "")
        return await self._gatekeeper.plan_of(conversation_id, request.headers)

    async def _lay_out(self, source: str) -> str:
        """In another process: Graphviz holds the GIL, for seconds on a large graph."""
        async with self._slots:
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "nextspeaker_service.doors.console.svg"),
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=PIPE,
                )
            except NotImplementedError:  # on Windows, by the loop that PostgreSQL needs
                return ""
            try:
                async with asyncio.timeout(_LAYOUT_SECONDS):
                    picture, errors = await process.communicate(source.encode())
            except TimeoutError:
                return ""
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
        if process.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            logger().warning("cannot draw a graph", cause=excerpt(last_line, 400))
        return picture.decode()
