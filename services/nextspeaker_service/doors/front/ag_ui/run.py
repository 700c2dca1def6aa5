"""One run: what it stores, and then the events that answer it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ag_ui.core import PROTOCOL_VERSION, BaseEvent, RunAgentInput, RunFinishedEvent, RunStartedEvent

from nextspeaker import AbortedError, PermissionDeniedError
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker.api.hosting.visits import Standing
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.ag_ui.endings import finished
from nextspeaker_service.doors.front.ag_ui.requests import Verdict, verdicts_of
from nextspeaker_service.doors.front.ag_ui.thread import Thread
from nextspeaker_service.doors.front.ag_ui.utterances import utterance_of


class Run:
    def __init__(self, visit: Visit, given: RunAgentInput) -> None:
        self._visit = visit
        self._input = given
        self._stored: dict[str, int] = {}  # the `seq` of each of the client's own messages
        self._answer_after = 0  # the `seq` of the last thing that this run stored
        self._not_due: list[str] = []

    async def store(self) -> None:
        """Before the stream opens, so that a refusal has its HTTP status."""
        visit, given = self._visit, self._input
        visit.check_room_to_hear()
        self._stored = await visit.stored_at(it.id for it in given.messages if it.role == "user")
        is_first = not visit.exists
        utterance = await without_stalling(utterance_of, given, self._stored, is_first=is_first)
        for verdict in verdicts_of(given):
            await self._decide(verdict)
        if utterance:
            receipt = await visit.say(utterance)
            self._stored[utterance.message_id] = receipt.seq
            if not receipt.is_repeat:
                self._answer_after = receipt.seq

    async def events(self) -> AsyncGenerator[BaseEvent, None]:
        visit, given = self._visit, self._input
        yield RunStartedEvent(
            thread_id=given.thread_id, run_id=given.run_id, protocol_version=PROTOCOL_VERSION
        )
        if not (visit.exists or self._stored):
            yield RunFinishedEvent(thread_id=given.thread_id, run_id=given.run_id)
            return
        thread, transcript = Thread(given, self._stored), await visit.transcript()
        for event in thread.catch_up(transcript.said):
            yield event
        try:
            async with aclosing(visit.hear(self._answer_after or transcript.last_seq)) as answer:
                async for heard in answer:
                    if isinstance(heard, Standing):
                        standing = heard
                        break
                    for event in thread.hear(heard):
                        yield event
        except Exception:
            for event in thread.withdraw_draft():
                yield event
            raise
        yield await finished(given, visit, standing, self._not_due)

    async def _decide(self, verdict: Verdict) -> None:
        """One that comes too late must not fail the run, or the client could never get past it."""
        if not self._visit.exists:
            self._not_due.append(verdict.approval_id)
            return
        try:
            receipt = await self._visit.decide(verdict.approval_id, verdict.approved, verdict.text)
        except PermissionDeniedError:
            # To cancel another seat's interrupt only puts it aside.
            if not (verdict.is_cancelled and self._visit.could_take_any_seat):
                raise
        except AbortedError as error:
            if error.reason != "WRONG_APPROVAL":
                raise
            self._not_due.append(verdict.approval_id)
        else:
            if not receipt.is_repeat:
                self._answer_after = receipt.seq
