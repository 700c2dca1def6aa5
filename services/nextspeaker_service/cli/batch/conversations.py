"""One row's conversation: starting it or finding it again, and following it until it stops."""

import asyncio
import hashlib
import random
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from nextspeaker import (
    AlreadyExistsError,
    Conversation,
    ExhaustedError,
    Graph,
    InvalidInputError,
    Message,
    NextspeakerError,
    NotFoundError,
    PauseReason,
    RefusedError,
    Status,
)
from nextspeaker_service.cli.batch.ledger import Job
from nextspeaker_service.cli.batch.results import Failure, Result, usage_fields
from nextspeaker_service.cli.sources import Source
from nextspeaker_service.cli.terminal.standing import awaited_seats

_Value = TypeVar("_Value")

_ID_BYTES = 10
_PAUSING_SECONDS = 5
_TIMER_SECONDS = 10  # an engine looks for deadlines that have passed far more often than this
_PASSING_CAUSES = (PauseReason.PROVIDER_UNAVAILABLE, PauseReason.REQUESTED)
# What the engine refuses for the sake of one row. Any other refusal would meet every row.
_ABOUT_THE_ROW = frozenset(
    {
        *("UNKNOWN_VARIABLE", "BAD_VARIABLE", "BAD_LABELS", "BAD_IDENTIFIER", "BAD_OPENING"),
        *("TOO_LARGE", "BAD_REQUEST"),
    }
)


class Conversations:
    def __init__(self, source: Source, graph: Graph | str, version: str, batch_id: str) -> None:
        self._source = source
        self._graph = graph
        self._version = version
        self._batch_id = batch_id

    async def result_of(self, job: Job) -> Result:
        """Raises what no row could get past, such as a missing key or a store that is down."""
        conversation_id = job.earlier_conversation or self._id_for(job)
        try:
            await self._set_going(job, conversation_id)
            return _result(job, *await self._until_still(conversation_id))
        except asyncio.CancelledError:
            await self._pause(conversation_id)
            raise
        except InvalidInputError as error:
            if error.reason not in _ABOUT_THE_ROW:
                raise
            return _failed(job, error, will_retry=False)
        except NotFoundError as error:
            if error.reason != "CONVERSATION_NOT_FOUND":
                raise
            return _failed(job, error, will_retry=True)  # it was deleted while it ran

    def _id_for(self, job: Job) -> str:
        identity = f"{self._batch_id} {self._version} {job.key}"
        return hashlib.sha256(identity.encode()).digest()[:_ID_BYTES].hex()

    async def _set_going(self, job: Job, conversation_id: str) -> None:
        row, source = job.row, self._source
        create = partial(
            source.create,
            self._graph,
            task=row.task,
            opening=row.opening,
            variables=row.variables,
            labels=row.labels,
            conversation_id=conversation_id,
        )
        with suppress(AlreadyExistsError):
            await _within_quota(create)
            return
        try:  # this also takes over one that was left running, or waiting with a deadline
            await _within_quota(partial(source.resume, conversation_id))
        except RefusedError as error:
            if error.reason != "CONVERSATION_ENDED":
                raise

    async def _until_still(self, conversation_id: str) -> tuple[Conversation, Message | None]:
        """Gives the last message that says anything, too."""
        cursor, last = 0, None

        async def read_on() -> None:
            nonlocal cursor, last
            events = self._source.watch(conversation_id, after_seq=cursor, skip_deltas=True)
            async with aclosing(events):
                async for event in events:
                    cursor, said = event.seq, event.message
                    if said and said.turn and not said.interrupted and (said.text or said.data):
                        last = said

        while True:
            await _within_quota(read_on)
            conversation = await _within_quota(partial(self._source.get, conversation_id))
            if conversation.status is Status.RUNNING or conversation.last_seq > cursor:
                continue
            if not await _within_quota(partial(self._times_out, conversation)):
                return conversation, last

    async def _times_out(self, conversation: Conversation) -> bool:
        """Waits for the engine to act on a deadline that passed while no engine ran."""
        deadline = conversation.waiting and conversation.waiting.deadline
        if conversation.paused or not deadline or deadline > datetime.now(UTC):
            return False
        events = self._source.watch(
            conversation.id, after_seq=conversation.last_seq, follow=True, skip_deltas=True
        )
        with suppress(TimeoutError):
            async with aclosing(events), asyncio.timeout(_TIMER_SECONDS):
                return await anext(events, None) is not None
        return False

    async def _pause(self, conversation_id: str) -> None:
        """So that no server carries on, and spends, behind the back of a user who stopped it."""
        with suppress(NextspeakerError, TimeoutError):
            async with asyncio.timeout(_PAUSING_SECONDS):
                conversation = await _within_quota(partial(self._source.get, conversation_id))
                if conversation.status is Status.RUNNING:
                    await _within_quota(partial(self._source.pause, conversation_id))


async def _within_quota(call: Callable[[], Awaitable[_Value]]) -> _Value:
    """A tenant's caps slow a batch down, and fail no row."""
    while True:
        try:
            return await call()
        except ExhaustedError as error:
            if not error.retry_after:
                raise
            await asyncio.sleep(error.retry_after * random.uniform(1, 2))


def _result(job: Job, conversation: Conversation, last: Message | None) -> Result:
    result = replace(
        _blank(job),
        speaker=last.speaker if last else "",
        text=last.text if last else "",
        data=last.data if last else {},
        variables=conversation.variables,
        labels=conversation.labels,
        turns=conversation.turns,
        usage=usage_fields(conversation.usage),
        conversation_id=conversation.id,
        graph_version=conversation.graph_version,
    )
    if conversation.end_reason:
        return replace(result, status="ended", end_reason=conversation.end_reason.value)
    if not (paused := conversation.paused):
        return replace(result, status="waiting", waiting_for=awaited_seats(conversation))
    error = Failure(
        line=job.line,
        reason=paused.reason.name,
        message=paused.detail or "someone paused the conversation",
        will_retry=paused.reason in _PASSING_CAUSES,
    )
    return replace(result, error=error)


def _failed(job: Job, error: NextspeakerError, *, will_retry: bool) -> Result:
    failure = Failure(line=job.line, reason=error.reason, message=str(error), will_retry=will_retry)
    return replace(_blank(job), error=failure)


def _blank(job: Job) -> Result:
    return Result(
        row=job.number,
        line=job.line,
        id=job.row.id,
        status="failed",
        task=job.row.task or None,
        opening=job.row.opening or None,
        key=job.key,
    )
