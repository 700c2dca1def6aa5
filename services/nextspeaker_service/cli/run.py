"""`nextspeaker run`."""

import asyncio
import shlex
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from nextspeaker import (
    AbortedError,
    Engine,
    Graph,
    InvalidInputError,
    NextspeakerError,
    RefusedError,
    Status,
    Waiting,
    WaitReason,
)
from nextspeaker.api.engine import DEFAULT_STORE
from nextspeaker.base.background import cancel_all
from nextspeaker.base.text import printable
from nextspeaker.stores import is_url
from nextspeaker_service.cli import people
from nextspeaker_service.cli.assignments import variables_from
from nextspeaker_service.cli.check import load_graph
from nextspeaker_service.cli.follower import Follower
from nextspeaker_service.cli.keyboard import keyboard
from nextspeaker_service.cli.stores import existing, tenant
from nextspeaker_service.cli.transcript import display_for, failure_of

_INTERRUPTED = 130


class Start(NamedTuple):
    graph: str
    task: str
    opening: str
    assignments: list[str]
    resume: str


async def run_conversation(
    start: Start, store: str, config: str | None, author: str, *, as_json: bool
) -> int:
    graph = _graph_for(start, store, config)
    async with Engine(store, graphs=[graph] if graph else [], config=config).for_tenant(
        tenant()
    ) as engine:
        runner = _Runner(engine, start.resume, author, as_json=as_json)
        try:
            if start.resume:
                await runner.resume()
            elif graph:
                await runner.start(graph, start)
            await runner.take_turns()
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
        existing(store)
        if start.task or start.opening or start.assignments:
            message = "--task, --opening and --var are for a new conversation, not --resume"
            raise InvalidInputError(message, "BAD_FLAGS")
    elif not start.graph:
        raise InvalidInputError("give a graph file, or --resume ID", "BAD_FLAGS")
    if not start.graph:
        return None
    graph = load_graph(start.graph, config)
    for warning in graph.warnings:
        print(printable(str(warning)), file=sys.stderr)
    return graph


class _Runner:
    def __init__(self, engine: Engine, conversation_id: str, author: str, *, as_json: bool) -> None:
        self._engine = engine
        self._author = author
        self._as_json = as_json
        self._display = display_for(as_json=as_json)
        self._follower = Follower(engine, self._display)
        self.id = conversation_id

    async def start(self, graph: Graph, start: Start) -> None:
        async for event in self._engine.run(
            graph,
            task=start.task,
            opening=start.opening,
            variables=variables_from(start.assignments, graph.spec.variables),
            skip_deltas=not self._display.wants_deltas,
        ):
            self.id = event.conversation_id
            await self._follower.show(event)

    async def resume(self) -> None:
        """Shows the conversation from its start, so the output is always a whole transcript."""
        if (await self._engine.get(self.id)).status is not Status.ENDED:
            await self._engine.resume(self.id)

    async def take_turns(self) -> None:
        """Ask for each awaited answer, while also watching for one from elsewhere, or a timeout."""
        keys = None
        while True:
            await self._follower.catch_up(self.id)
            conversation = await self._engine.get(self.id)
            if conversation.last_seq > self._follower.cursors[self.id]:
                continue
            if conversation.paused or not conversation.waiting:
                return
            self._display.end_paragraph()
            keys = keys or keyboard(as_json=self._as_json)
            typed = asyncio.create_task(people.ask(keys, conversation.waiting))
            await _first_of(typed, asyncio.create_task(self._follower.next_change(self.id)))
            if typed.cancelled():
                continue
            if (answer := typed.result()) is None:
                return
            try:
                await self._send(conversation.waiting, answer)
            except (AbortedError, InvalidInputError, RefusedError) as error:
                people.tell(f"Not sent: {error}")

    async def report(self, store: str) -> int:
        conversation = await self._engine.get(self.id)
        self._display.close(conversation)
        if conversation.status is not Status.ENDED:
            shown = "URL" if is_url(store) else store  # it may hold a password
            flags = ["--resume", self.id, *(["--store", shown] if store != DEFAULT_STORE else [])]
            self._display.note(f"Go on with: nextspeaker run {shlex.join(flags)}")
        if failure := failure_of(conversation):
            print(f"nextspeaker: {failure}", file=sys.stderr)
        return int(failure is not None)

    async def _send(self, waiting: Waiting, answer: people.Answer) -> None:
        asker = await self._engine.get(waiting.child_id or self.id)
        if waiting.reason is WaitReason.HANDOFF:
            await self._engine.hand_off(asker.id, answer.next)
            return
        await self._engine.post(
            self.id,
            answer.text,
            author=self._author,
            next=answer.next,
            variables=variables_from(answer.assignments, asker.variables),
            expected_turn=waiting.turn,
        )


async def _first_of(*tasks: asyncio.Task[Any]) -> None:
    """The others are cancelled."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(*tasks)
