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
    Attachment,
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
from nextspeaker.api.hosting import DEFAULT_STORE, InputLimits, printable, seat_among
from nextspeaker.api.hosting.graphs import Output, plan_of
from nextspeaker.api.hosting.serving import Host, cancel_all
from nextspeaker_service.cli.files import read_attachments
from nextspeaker_service.cli.flags import (
    Attach,
    Author,
    ConfigFlag,
    JsonFlag,
    LogLevel,
    Logs,
    StoreFlag,
    Variables,
    labels_from,
    variables_from,
)
from nextspeaker_service.cli.logs import configure_logs
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import existing, source_flags, tenant
from nextspeaker_service.cli.terminal import people
from nextspeaker_service.cli.terminal.calls import whole_call
from nextspeaker_service.cli.terminal.follower import Follower
from nextspeaker_service.cli.terminal.keyboard import keyboard, tell
from nextspeaker_service.cli.terminal.seating import Seating
from nextspeaker_service.cli.terminal.standing import failure_of, standing
from nextspeaker_service.cli.terminal.transcript import display_for

_INTERRUPTED = 130

app = typer.Typer()


@app.command()
@command
async def run(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml", help="Not needed with --resume.")] = "",
    task: Annotated[str, Option(help="What everyone is asked to do.")] = "",
    opening: Annotated[str, Option(help="The first speaker's first turn, as fixed text.")] = "",
    var: Variables = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="To list, recall and erase it by. Repeatable."),
    ] = None,
    attach: Attach = None,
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
        if task or opening or var or label:
            message = (
                "--task, --opening, --var and --label are for a new conversation, not --resume"
            )
            raise InvalidInputError(message, "BAD_FLAGS")
        if attach:
            message = "--attach is for a new conversation; with --resume, type /attach PATH"
            raise InvalidInputError(message, "BAD_FLAGS")
    elif not graph:
        raise InvalidInputError("give a graph file, or --resume ID", "BAD_FLAGS")
    settings, labels = Settings(config), labels_from(label)
    graphs = [settings.load_graph(graph)] if graph else []
    files = read_attachments(attach or [], settings.limits)
    for warning in (warning for it in graphs for warning in it.warnings):
        print(printable(str(warning)), file=sys.stderr)
    async with Engine(store, graphs=graphs, config=settings.file).for_tenant(tenant()) as engine:
        seats = (await engine.get(resume)).seats if resume else plan_of(graphs[0]).family_seats
        seat = speaker and seat_among(seats, speaker)
        runner = _Runner(engine, resume, seat, author, settings.limits, as_json=as_json)
        try:
            if resume:
                await runner.resume()
            else:
                await runner.start(graphs[0], task, opening, var or [], labels, files)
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
        self,
        engine: Engine,
        conversation_id: str,
        seat: str,
        author: str,
        limits: InputLimits,
        *,
        as_json: bool,
    ) -> None:
        """With no `seat`, the person at the keyboard is the operator, who hears everything."""
        self._engine = engine
        self._seat = seat
        self._author = author
        self._limits = limits
        self._as_json = as_json
        self._display = display_for(as_json=as_json)
        self._follower = Follower(engine, self._display, viewer=seat)
        self.id = conversation_id

    async def start(
        self,
        graph: Graph,
        task: str,
        opening: str,
        assignments: list[str],
        labels: dict[str, str],
        files: list[Attachment],
    ) -> None:
        async for event in self._engine.run(
            graph,
            task=task,
            opening=opening,
            variables=variables_from(assignments, plan_of(graph).variables),
            labels=labels,
            attachments=files,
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
            if conversation.last_seq > self._follower.cursor_of(self.id):
                continue
            if conversation.paused or not (waiting := conversation.waiting):
                return
            self._display.end_paragraph()
            person = person or self._person_in(conversation)
            if self._as_json and person.seating.may_decide(waiting):
                tell(whole_call(waiting))  # there is no transcript to show it
            typed = asyncio.create_task(person.answer(waiting, await self._form_of(waiting)))
            await _first_of(typed, asyncio.create_task(self._follower.next_change(self.id)))
            if typed.cancelled():
                continue
            if (answer := typed.result()) is None:
                return
            try:
                if isinstance(answer, people.Verdict):
                    await self._decide(waiting, person, answer)
                else:
                    await self._send(waiting, person, answer)
            except (AbortedError, InvalidInputError, RefusedError) as error:
                tell(f"Not sent: {error}")
                if error.reason == "BAD_ATTACHMENT":  # or no later message could be sent either
                    person.attachments.clear()
                    tell("Nothing is attached now.")

    async def report(self, store: str) -> int:
        conversation = await self._engine.get(self.id)
        self._follower.show_held()
        self._display.close(conversation)
        if conversation.status is not Status.ENDED:
            flags = ["--resume", self.id, *source_flags(store)]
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
            return people.Person(keys, Seating(self._seat, ()), self._limits)
        spoken = (it.speaker for it in conversation.participants if it.role is Role.HUMAN)
        return people.Person(keys, Seating(next(spoken, ""), conversation.seats), self._limits)

    async def _form_of(self, waiting: Waiting) -> Output | None:
        if waiting.approval or waiting.reason is not WaitReason.POST:
            return None
        plan = await Host.plan_of(self._engine, waiting.child_id or self.id)
        return plan.speakers[waiting.speaker].output

    async def _decide(
        self, waiting: Waiting, person: people.Person, verdict: people.Verdict
    ) -> None:
        assert waiting.approval is not None
        await self._engine.decide_approval(
            self.id,
            waiting.approval.id,
            verdict.approved,
            author=self._author,
            text=verdict.reason,
            seats=[person.seating.seat],
        )

    async def _send(self, waiting: Waiting, person: people.Person, answer: people.Answer) -> None:
        asked = await self._engine.get(waiting.child_id or self.id)
        if waiting.reason is WaitReason.HANDOFF and answer.next:
            await self._engine.hand_off(asked.id, answer.next)
            return
        await self._engine.post(
            self.id,
            answer.text,
            speaker=person.seating.seat,
            author=self._author,
            next=answer.next,
            variables=variables_from(answer.assignments, asked.variables),
            data=answer.data,
            attachments=person.attachments,
            expected_turn=waiting.turn,
        )
        person.attachments.clear()
        if not (seating := person.seating).has_floor(waiting):
            advice = seating.advice(waiting)
            tell(f"Kept as a note from {seating.seat}. {standing(asked)}. {advice}".rstrip())


async def _first_of(*tasks: asyncio.Task[Any]) -> None:
    """The others are cancelled."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(*tasks)
