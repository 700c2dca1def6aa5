"""One try at an agent's turn: sending the message unless the agent has it, and awaiting the end."""

import asyncio
from contextlib import aclosing

from a2a.types import (
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageConfiguration,
    SendMessageRequest,
    SendMessageResponse,
    Task,
    TaskState,
)
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError
from msgspec.structs import replace

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import quoted
from nextspeaker.conversation import remote_tasks
from nextspeaker.conversation.remote_tasks import (
    AUTH_REQUIRED,
    COMPLETED,
    INPUT_REQUIRED,
    SENDING,
    WORKING,
)
from nextspeaker.remotes.a2a.answers import answer_from, words_of
from nextspeaker.remotes.a2a.artifacts import Artifacts
from nextspeaker.remotes.a2a.connection import Connection, RpcError
from nextspeaker.remotes.a2a.progress import Progress
from nextspeaker.remotes.errand import Errand, StillUnauthorizedError, TaskLostError
from nextspeaker.remotes.failures import RemoteError, too_slow
from nextspeaker.remotes.http_client import HttpClient
from nextspeaker.remotes.http_speaker import room_for_json
from nextspeaker.remotes.turn_call import Answer, TurnCall

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.02, 2
_HISTORY_SEARCHED = 100
_FAILURES = {
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "was rejected",
    TaskState.TASK_STATE_CANCELED: "was canceled",
}


class A2aTransport:
    def __init__(self, client: HttpClient, limits: InputLimits, errand: Errand) -> None:
        self._client = client
        self._limits = limits
        self._errand = errand

    async def take_turn(self, call: TurnCall) -> Answer:
        attempt = _Try(self._client, self._limits, self._errand, call)
        try:
            async with asyncio.timeout(call.timeout):
                return await attempt.answer()
        except TimeoutError:
            if self._errand.task.stage != WORKING:
                raise too_slow(call.timeout) from None
            late = f"is not done within its timeout of {call.timeout:g} s"
            raise RemoteError(f"{attempt.its_task} {late}; a resume waits for it again") from None


class _Try:
    def __init__(
        self, client: HttpClient, limits: InputLimits, errand: Errand, call: TurnCall
    ) -> None:
        self._errand = errand
        self._key = call.key
        self._room_for_files = limits.attachment_bytes
        # An agent that knows a repeat would answer it with the task that was lost.
        key, lost = call.turn.idempotency_key, errand.task.tasks_lost
        self._message_id = f"{key}-{lost}" if lost else key
        room = room_for_json(limits)
        self._agent = Connection(client, call, {"Idempotency-Key": self._message_id}, room)
        artifacts = Artifacts(errand.task.artifacts, room, call.on_delta, call.void_deltas)
        self._progress = Progress(artifacts, errand.task.question)

    @property
    def its_task(self) -> str:
        task_id = self._progress.task_id or self._errand.task.task_id
        return f"its task {quoted(self._key.hidden_in(task_id))}"

    async def answer(self) -> Answer:
        errand, progress = self._errand, self._progress
        await self._agent.read_card()
        if errand.task.stage != SENDING:
            progress.add_task(await self._get_task())
        elif not await self._finds_message_in_task():
            errand.may_be_sent = True
            await self._send()
        is_unauthorized = progress.status.state == TaskState.TASK_STATE_AUTH_REQUIRED
        if is_unauthorized and errand.task.stage == AUTH_REQUIRED:
            raise StillUnauthorizedError("its task still needs authorization")
        seconds = _FIRST_POLL_SECONDS
        while not progress.is_at_rest:
            await self._record(WORKING)
            await asyncio.sleep(seconds)
            seconds = min(seconds * 1.5, _LONGEST_POLL_SECONDS)
            progress.add_task(await self._get_task())
        return await self._outcome()

    async def _finds_message_in_task(self) -> bool:
        """Few agents know a repeated `messageId`, so the task is asked whether it has had it."""
        if not (self._errand.may_be_sent and self._errand.task.task_id):
            return False
        task = await self._get_task(_HISTORY_SEARCHED)
        if is_found := any(it.message_id == self._message_id for it in task.history):
            self._progress.add_task(task)
        return is_found

    async def _send(self) -> None:
        request, progress = await self._request(), self._progress
        try:
            if self._agent.card.streams:
                await self._stream(request)
            else:
                request.configuration.return_immediately = True  # so that its id is known early
                progress.add(await self._agent.call("SendMessage", request, SendMessageResponse()))
        except RpcError as error:
            if not error.outage:
                await self._explain(error)
            raise

    async def _stream(self, request: SendMessageRequest) -> None:
        """A stream that closes while the task is at work leaves the rest to polling."""
        progress, may_be_old = self._progress, bool(request.message.task_id)
        async with aclosing(self._agent.stream(request)) as responses:
            async for response in responses:
                progress.add(response)
                # A stream may open with the task as it stood before the message.
                is_old = may_be_old and response.task.status.state in INTERRUPTED_TASK_STATES
                if progress.is_at_rest and not is_old:
                    return
                may_be_old = False
                if progress.task_id:
                    await self._record(WORKING)
        if not progress.task_id:
            raise RemoteError("its stream ended with no answer", outage=True)

    async def _explain(self, refusal: RpcError) -> None:
        """Raises TaskLostError if it is the task or the context that the agent will not have."""
        task = self._errand.task
        if task.task_id:
            if (await self._get_task()).status.state in TERMINAL_TASK_STATES:
                raise TaskLostError(f"{self.its_task} has ended meanwhile")
        elif task.context_id and refusal.kind in (InvalidParamsError, TaskNotFoundError):
            self._errand.task = remote_tasks.without_context(task)
            raise TaskLostError("it refused a new task in its old context", str(refusal))

    async def _request(self) -> SendMessageRequest:
        """Of the files that its card accepts, the latest that fit the limit are sent."""
        errand, room, files = self._errand, self._room_for_files, list[Part]()
        for file in reversed(errand.briefing.files):
            if self._agent.card.accepts(file.media_type) and file.size <= room:
                room -= file.size
                data = await errand.read_file(file.id)
                files.insert(0, Part(raw=data, filename=file.name, media_type=file.media_type))
        message = Message(
            message_id=self._message_id,
            context_id=errand.task.context_id,
            task_id=errand.task.task_id,
            role=Role.ROLE_USER,
            parts=[Part(text=errand.briefing.text), *files],
        )
        return SendMessageRequest(
            message=message, configuration=SendMessageConfiguration(history_length=0)
        )

    async def _get_task(self, history_length: int = 0) -> Task:
        request = GetTaskRequest(id=self._errand.task.task_id, history_length=history_length)
        try:
            return await self._agent.call("GetTask", request, Task())
        except RpcError as error:
            if error.kind is TaskNotFoundError:
                raise TaskLostError(f"it no longer knows {self.its_task}") from None
            raise

    async def _outcome(self) -> Answer:
        errand, progress, status = self._errand, self._progress, self._progress.status
        said = self._key.hidden_in(words_of(status.message.parts))
        if status.state == TaskState.TASK_STATE_AUTH_REQUIRED:
            await self._record(AUTH_REQUIRED)
            raise RemoteError(f"{self.its_task} needs authorization", said)
        asks = status.state == TaskState.TASK_STATE_INPUT_REQUIRED
        self._move_to(INPUT_REQUIRED if asks else COMPLETED)
        if failure := _FAILURES.get(status.state):
            raise TaskLostError(f"{self.its_task} {failure}", said)
        errand.task = replace(
            errand.task,
            question=progress.question if asks else "",
            artifacts=progress.artifacts.digests if asks else (),
        )
        wants_data = errand.wants_data and not asks
        return answer_from(progress.artifacts.new, status.message.parts, wants_data=wants_data)

    async def _record(self, stage: str) -> None:
        if self._errand.task.stage != stage:
            self._move_to(stage)
            await self._errand.record(self._errand.task)

    def _move_to(self, stage: str) -> None:
        task, progress = self._errand.task, self._progress
        self._errand.task = replace(
            task,
            stage=stage,
            context_id=progress.context_id or task.context_id,
            task_id=progress.task_id or task.task_id,
        )
