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

from nextspeaker import Graph
from nextspeaker.analysis import notations
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.base.log import logger
from nextspeaker.base.text import excerpt
from nextspeaker_service.access.gate import Gate

_FILES = Path(__file__).with_name("console")
_MOST_ARROWS = 300  # past this, layout takes minutes and shows nothing
_LAYOUT_SECONDS = 30
_LAYOUTS_AT_ONCE = 2
_LAYOUTS_KEPT = 64


class Console:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._slots = asyncio.Semaphore(_LAYOUTS_AT_ONCE)
        self._layout = lru_cache(_LAYOUTS_KEPT)(lambda dot: asyncio.create_task(self._lay_out(dot)))

    @property
    def routes(self) -> list[BaseRoute]:
        return [
            Route("/", lambda _: FileResponse(_FILES / "index.html")),
            Route("/console/speakers", self._speakers),
            Route("/console/drawing", self._drawing),
            Mount("/console", StaticFiles(directory=_FILES)),
        ]

    async def _speakers(self, request: Request) -> Response:
        speakers = (await self._graph(request)).spec.speakers
        return JSONResponse(
            [{"name": name, "kind": it.kind, "sets": it.sets} for name, it in speakers.items()]
        )

    async def _drawing(self, request: Request) -> Response:
        diagram, picture = diagram_of(await self._graph(request)), ""
        if len(diagram.arrows) <= _MOST_ARROWS:
            # Graphviz sets a label right against its edge.
            arrows = [it._replace(label=it.label and f"  {it.label}  ") for it in diagram.arrows]
            picture = await asyncio.shield(
                self._layout(notations.dot(diagram._replace(arrows=arrows)))
            )
        nodes = [{"id": node.id, "name": node.label, "kind": node.kind} for node in diagram.nodes]
        return JSONResponse({"svg": picture, "nodes": nodes})

    async def _graph(self, request: Request) -> Graph:
        conversation_id = request.query_params.get("conversation_id", "")
        return await self._gate.graph_of(conversation_id, request.headers)

    async def _lay_out(self, dot: str) -> str:
        """In another process: Graphviz holds the GIL, for seconds on a large graph."""
        async with self._slots:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "nextspeaker_service.svg"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
            )
            try:
                async with asyncio.timeout(_LAYOUT_SECONDS):
                    picture, errors = await process.communicate(dot.encode())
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
