"""`nextspeaker run`."""

import asyncio
import shlex
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer import Argument, Option

from nextspeaker import (
    AbortedError,
    Conversation,
    Engine,
    Graph,
    InvalidInputError,
    NextspeakerError,
    RefusedError,
    Role,
    Status,
    Waiting,
    WaitReason,
)
from nextspeaker.api.hosting import DEFAULT_STORE, printable, seat_among
from nextspeaker.api.hosting.archive import is_url
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.api.hosting.serving import cancel_all
from nextspeaker_service.cli.flags import (
    Author,
    ConfigFlag,
    JsonFlag,
    LogLevel,
    Logs,
    StoreFlag,
    Variables,
    variables_from,
)
from nextspeaker_service.cli.logs import configure_logs
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import existing, tenant
from nextspeaker_service.cli.terminal import people
from nextspeaker_service.cli.terminal.follower import Follower
from nextspeaker_service.cli.terminal.keyboard import keyboard
from nextspeaker_service.cli.terminal.transcript import display_for, failure_of, standing

_INTERRUPTED = 130

app = typer.Typer()


@app.command()
@command
async def run(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml", help="Not needed with --resume.")] = "",
    task: Annotated[str, Option(help="What everyone is asked to do.")] = "",
    opening: Annotated[str, Option(help="The first speaker's first turn, as fixed text.")] = "",
    var: Variables = None,
    speaker: Annotated[
        str, Option(metavar="SEAT", help="Speak and hear only as this human seat.")
    ] = "",
    author: Author = "",
    resume: Annotated[str, Option(metavar="ID", help="Go on with a stored conversation.")] = "",
    store: StoreFlag = DEFAULT_STORE,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
    log_level: Logs = None,
) -> int:
    """Run a conversation in this process. People type on stdin.

    Exits with 0 if it ends or is left waiting, 1 if an error paused it, and 2 on bad input.
    """
    if as_json and not log_level:
        configure_logs(LogLevel.INFO)
    if resume:
        existing(store)
        if task or opening or var:
            message = "--task, --opening and --var are for a new conversation, not --resume"
            raise InvalidInputError(message, "BAD_FLAGS")
    elif not graph:
        raise InvalidInputError("give a graph file, or --resume ID", "BAD_FLAGS")
    settings = Settings(config)
    graphs = [settings.load_graph(graph)] if graph else []
    for warning in (warning for it in graphs for warning in it.warnings):
        print(printable(str(warning)), file=sys.stderr)
    async with Engine(store, graphs=graphs, config=settings.file).for_tenant(tenant()) as engine:
        seats = (await engine.get(resume)).seats if resume else plan_of(graphs[0]).family_seats
        seat = speaker and seat_among(seats, speaker)
        runner = _Runner(engine, resume, seat, author, as_json=as_json)
        try:
            await (runner.resume() if resume else runner.start(graphs[0], task, opening, var or []))
            await runner.answer_waits()
        except (asyncio.CancelledError, BrokenPipeError):
            # Paused, so that no server which opens this store carries on behind the user's back.
            with suppress(NextspeakerError):
                if (await engine.get(runner.id)).status is Status.RUNNING:
                    await engine.pause(runner.id)
                await runner.report(store)
            return _INTERRUPTED
        return await runner.report(store)


class _Runner:
    def __init__(
        self, engine: Engine, conversation_id: str, seat: str, author: str, *, as_json: bool
    ) -> None:
        """With no `seat`, the person at the keyboard is the operator, who hears everything."""
        self._engine = engine
        self._seat = seat
        self._author = author
        self._as_json = as_json
        self._display = display_for(as_json=as_json)
        self._follower = Follower(engine, self._display, viewer=seat)
        self.id = conversation_id

    async def start(self, graph: Graph, task: str, opening: str, assignments: list[str]) -> None:
        async for event in self._engine.run(
            graph,
            task=task,
            opening=opening,
            variables=variables_from(assignments, plan_of(graph).variables),
            viewer=self._seat,
            skip_deltas=not self._display.wants_deltas,
        ):
            self.id = event.conversation_id
            await self._follower.show(event)

    async def resume(self) -> None:
        """Shows the conversation from its start, so the output is always a whole transcript."""
        if (await self._engine.get(self.id)).status is not Status.ENDED:
            await self._engine.resume(self.id)

    async def answer_waits(self) -> None:
        """Ask for each awaited answer, while also watching for one from elsewhere, or a timeout."""
        person = None
        while True:
            await self._follower.catch_up(self.id)
            conversation = await self._engine.get(self.id)
            if conversation.last_seq > self._follower.cursors[self.id]:
                continue
            if conversation.paused or not conversation.waiting:
                return
            self._display.end_paragraph()
            person = person or self._person_in(conversation)
            typed = asyncio.create_task(person.answer(conversation.waiting))
            await _first_of(typed, asyncio.create_task(self._follower.next_change(self.id)))
            if typed.cancelled():
                continue
            if (answer := typed.result()) is None:
                return
            try:
                await self._send(conversation.waiting, person, answer)
            except (AbortedError, InvalidInputError, RefusedError) as error:
                people.tell(f"Not sent: {error}")

    async def report(self, store: str) -> int:
        conversation = await self._engine.get(self.id)
        self._display.close(conversation)
        if conversation.status is not Status.ENDED:
            shown = "URL" if is_url(store) else store  # it may hold a password
            flags = ["--resume", self.id, *(["--store", shown] if store != DEFAULT_STORE else [])]
            flags += ["--speaker", self._seat] if self._seat else []
            self._display.note(f"Go on with: nextspeaker run {shlex.join(flags)}")
        if failure := failure_of(conversation):
            # The cause may quote what a seat does not hear.
            print(
                f"nextspeaker: {standing(conversation) if self._seat else failure}", file=sys.stderr
            )
        return int(failure is not None)

    def _person_in(self, conversation: Conversation) -> people.Person:
        keys = keyboard(as_json=self._as_json)
        if self._seat:
            return people.Person(keys, self._seat, ())
        spoken = (it.speaker for it in conversation.participants if it.role is Role.HUMAN)
        return people.Person(keys, next(spoken, ""), conversation.seats)

    async def _send(self, waiting: Waiting, person: people.Person, answer: people.Answer) -> None:
        asked = await self._engine.get(waiting.child_id or self.id)
        if waiting.reason is WaitReason.HANDOFF and answer.next:
            await self._engine.hand_off(asked.id, answer.next)
            return
        await self._engine.post(
            self.id,
            answer.text,
            speaker=person.seat,
            author=self._author,
            next=answer.next,
            variables=variables_from(answer.assignments, asked.variables),
            expected_turn=waiting.turn,
        )
        if not person.has_floor(waiting):
            advice = "" if self._seat else f" To take that turn, type /as {waiting.speaker}"
            people.tell(f"Kept as a note from {person.seat}. {standing(asked)}.{advice}")


async def _first_of(*tasks: asyncio.Task[Any]) -> None:
    """The others are cancelled."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(*tasks)
