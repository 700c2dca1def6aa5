"""`nextspeaker run`."""

import asyncio
import json
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, NamedTuple

from nextspeaker import Engine, Event, Graph, InvalidInputError, NextspeakerError, Status
from nextspeaker.config import load_config
from nextspeaker.runtime.engine import DEFAULT_STORE
from nextspeaker.text import printable, quoted
from nextspeaker_service.cli.browse import require_store
from nextspeaker_service.cli.transcript import Display, display_for, failure_of

_INTERRUPTED = 130


class Start(NamedTuple):
    graph: str
    task: str
    opening: str
    assignments: list[str]
    resume: str


async def run_conversation(start: Start, store: str, config: str | None, *, as_json: bool) -> int:
    graph = _graph_for(start, store, config)
    display = display_for(as_json=as_json)
    async with Engine(store, graphs=[graph] if graph else [], config=config) as engine:
        runner = _Runner(engine, display, start.resume)
        try:
            if start.resume:
                await runner.resume()
            elif graph:
                await runner.start(graph, start)
        except (asyncio.CancelledError, BrokenPipeError):
            # Paused, so that no server which opens this store carries on behind the user's back.
            with suppress(NextspeakerError):
                if (await engine.get(runner.id)).status is Status.RUNNING:
                    await engine.pause(runner.id)
                await runner.report(store)
            return _INTERRUPTED
        return await runner.report(store)


def _graph_for(start: Start, store: str, config: str | None) -> Graph | None:
    if start.resume:
        require_store(store)
        if start.task or start.opening or start.assignments:
            message = "--task, --opening and --var are for a new conversation, not --resume"
            raise InvalidInputError(message, "BAD_FLAGS")
    elif not start.graph:
        raise InvalidInputError("give a graph file, or --resume ID", "BAD_FLAGS")
    if not start.graph:
        return None
    graph = Graph.from_file(start.graph, load_config(config)[0].input_limits)
    for warning in graph.warnings:
        print(printable(str(warning)), file=sys.stderr)
    return graph


class _Runner:
    def __init__(self, engine: Engine, display: Display, conversation_id: str) -> None:
        self._engine = engine
        self._display = display
        self.id = conversation_id

    async def start(self, graph: Graph, start: Start) -> None:
        await self._show(
            self._engine.run(
                graph,
                task=start.task,
                opening=start.opening,
                variables=variables_from(start.assignments, graph.spec.variables),
                skip_deltas=not self._display.wants_deltas,
            )
        )

    async def resume(self) -> None:
        """Shows the conversation from its start, so the output is always a whole transcript."""
        if (await self._engine.get(self.id)).status is not Status.ENDED:
            await self._engine.resume(self.id)
        await self._show(self._engine.watch(self.id, skip_deltas=not self._display.wants_deltas))

    async def report(self, store: str) -> int:
        conversation = await self._engine.get(self.id)
        self._display.close(conversation)
        if conversation.status is not Status.ENDED:
            flags = ["--resume", self.id, *(["--store", store] if store != DEFAULT_STORE else [])]
            self._display.note(f"Go on with: nextspeaker run {shlex.join(flags)}")
        if failure := failure_of(conversation):
            print(f"nextspeaker: {failure}", file=sys.stderr)
        return int(failure is not None)

    async def _show(self, events: AsyncIterator[Event]) -> None:
        async for event in events:
            self.id = event.conversation_id
            self._display.show(event)


def variables_from(assignments: list[str], current: dict[str, Any]) -> dict[str, Any]:
    """NAME=VALUE is text if the variable is, and JSON otherwise."""
    is_text = {name.casefold(): isinstance(value, str) for name, value in current.items()}
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InvalidInputError(
                f"--var takes NAME=VALUE, not {quoted(assignment)}", "BAD_FLAGS"
            )
        values[name] = value
        if not is_text.get(name.casefold()):
            with suppress(ValueError):
                values[name] = json.loads(value)
    return values
