"""Drawings of graphs. Each is laid out once, in another process."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from functools import lru_cache
from typing import Any

from nextspeaker.api.hosting import excerpt
from nextspeaker.api.hosting.graphs import Plan, diagram_of, dot
from nextspeaker.api.hosting.serving import logger, spend, without_stalling
from nextspeaker.api.hosting.traffic import Traffic

_MOST_ARROWS = 300  # past this, layout takes minutes and shows nothing
_STEPS_AN_EDGE = 10
_LAYOUT_SECONDS = 30
_LAYOUTS_AT_ONCE = 2
_LAYOUTS_KEPT = 64


class Drawings:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_LAYOUTS_AT_ONCE)
        self._layout = lru_cache(_LAYOUTS_KEPT)(lambda it: asyncio.create_task(self._lay_out(it)))

    async def of(self, plan: Plan, traffic: Traffic | None = None) -> dict[str, Any]:
        """The `svg` is empty for a graph that is too large."""
        source, nodes = await without_stalling(_described, plan, traffic)
        return {"svg": source and await asyncio.shield(self._layout(source)), "nodes": nodes}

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


def _described(plan: Plan, traffic: Traffic | None) -> tuple[str, list[dict[str, str]]]:
    """Its DOT, and what each node of that stands for."""
    spend(_STEPS_AN_EDGE * sum(map(len, plan.edges.values())))
    diagram = diagram_of(plan, traffic.path if traffic else None)
    if len(diagram.arrows) > _MOST_ARROWS:
        return "", []
    # Graphviz sets a label right against its edge.
    arrows = [it._replace(label=it.label and f"  {it.label}  ") for it in diagram.arrows]
    nodes = [
        {"id": node.id, "name": node.label, "kind": node.kind, "group": node.group}
        for node in diagram.nodes
    ]
    return dot(diagram._replace(arrows=arrows)), nodes
