"""Showing a conversation that runs in this process, and answering its waits from the keyboard."""

import asyncio
import shlex
import sys
from functools import partial
from typing import Any

from nextspeaker import (
    AbortedError,
    Attachment,
    Conversation,
    Engine,
    Graph,
    InvalidInputError,
    RefusedError,
    Role,
    Status,
    WaitReason,
)
from nextspeaker.api.hosting import InputLimits
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.api.hosting.serving import cancel_all
from nextspeaker.api.hosting.waits import Wait, has_queued, waits_of
from nextspeaker_service.cli.flags import variables_from
from nextspeaker_service.cli.sources import source_flags
from nextspeaker_service.cli.terminal import people
from nextspeaker_service.cli.terminal.calls import whole_call
from nextspeaker_service.cli.terminal.follower import Follower
from nextspeaker_service.cli.terminal.keyboard import keyboard, tell
from nextspeaker_service.cli.terminal.seating import Seating
from nextspeaker_service.cli.terminal.standing import failure_of, standing, takeover_hints
from nextspeaker_service.cli.terminal.transcript import Transcript, display_for


class Runner:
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
            waits = await waits_of(self._engine, self.id)
            conversation = await self._engine.get(self.id)
            if conversation.last_seq > self._follower.cursor_of(self.id):
                continue
            if conversation.paused or not waits:
                return
            person = person or self._person_in(conversation)
            person.seating.face(waits, self._seats_in(conversation, waits))
            wait = person.seating.due
            self._show_call(wait, person.seating)
            self._display.end_paragraph()
            typed = asyncio.create_task(person.answer(wait))
            await _first_of(typed, asyncio.create_task(self._follower.next_change(self.id)))
            if typed.cancelled():
                continue
            if (answer := typed.result()) is None:
                return
            try:
                if isinstance(answer, people.Verdict):
                    await self._decide(wait, person, answer)
                elif isinstance(answer, people.Answer):
                    await self._send(wait, person, answer)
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
            for hint in takeover_hints(conversation, source_flags(store)) if not self._seat else ():
                self._display.note(hint)
        if failure := failure_of(conversation):
            # The cause may quote what a seat does not hear.
            print(
                f"nextspeaker: {standing(conversation) if self._seat else failure}", file=sys.stderr
            )
        return int(failure is not None)

    def _person_in(self, conversation: Conversation) -> people.Person:
        spoken = (it.speaker for it in conversation.participants if it.role is Role.HUMAN)
        seat = self._seat or next((it for it in spoken if it in conversation.seats), "")
        keys = keyboard(as_json=self._as_json)
        return people.Person(keys, Seating(seat), self._author, self._limits)

    def _seats_in(self, conversation: Conversation, waits: list[Wait]) -> list[str]:
        """Those that the person may move to."""
        models = (it.waiting.speaker for it in waits if it.is_for_model)
        seats = dict.fromkeys([*conversation.seats, *conversation.taken_over, *models])
        return [] if self._seat else list(seats)

    def _show_call(self, wait: Wait, seating: Seating) -> None:
        """Of several that await approval, the last on the screen must be the one that is asked."""
        if not seating.may_decide(wait.waiting):
            return
        if isinstance(self._display, Transcript):
            self._display.show_question(wait.waiting)
        else:
            tell(whole_call(wait.waiting))

    async def _decide(self, wait: Wait, person: people.Person, verdict: people.Verdict) -> None:
        assert wait.waiting.approval is not None
        await self._engine.decide_approval(
            self.id,
            wait.waiting.approval.id,
            verdict.approved,
            author=person.author_for(wait),
            text=verdict.reason,
            seats=[person.seating.seat],
        )

    async def _send(self, wait: Wait, person: people.Person, answer: people.Answer) -> None:
        waiting, seating = wait.waiting, person.seating
        asked = await self._engine.get(waiting.child_id or self.id)
        if waiting.reason is WaitReason.HANDOFF and answer.next:
            await self._engine.hand_off(asked.id, answer.next)
            return
        post = partial(
            self._engine.post,
            self.id,
            answer.text,
            speaker=seating.seat,
            author=person.author_for(wait),
            next=answer.next,
            variables=variables_from(answer.assignments, asked.variables),
            data=answer.data,
            attachments=person.attachments,
            expected_turn=waiting.turn,
        )
        try:
            await post()
        except AbortedError as error:
            if error.reason != "WRONG_TURN" or seating.has_floor(waiting):
                raise
            await post(keep_floor=True)  # a member that has answered can only add a note
        person.attachments.clear()
        if not seating.has_floor(waiting):
            is_queued = await has_queued(self._engine, asked.id, seating.seat)
            kept = "Queued for the next turn of" if is_queued else "Kept as a note from"
            tell(f"{kept} {seating.seat}. {standing(asked)}. {seating.advice(waiting)}".rstrip())


async def _first_of(*tasks: asyncio.Task[Any]) -> None:
    """The others are cancelled."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(*tasks)
