"""The protocol's methods, for one caller of one graph."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, timedelta
from functools import partial
from typing import Any

from a2a import types
from a2a.types import TaskState
from a2a.utils import errors
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.task import validate_history_length, validate_page_size

from nextspeaker import InvalidInputError, NotFoundError, PauseReason, RefusedError, Status
from nextspeaker.api.hosting import quoted
from nextspeaker.api.hosting.serving import arguments, without_stalling
from nextspeaker.api.hosting.visits import Heard, Preview, Standing
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.a2a.calls import NO_PUSH
from nextspeaker_service.doors.front.a2a.messages import utterance_in, verdict_in
from nextspeaker_service.doors.front.a2a.statuses import state_of
from nextspeaker_service.doors.front.a2a.tasks import TaskView
from nextspeaker_service.wire.rpcs import RPCS

Events = AsyncGenerator[types.StreamResponse, None]

_CONTEXT_LABEL = "a2a_context"
# The narrowest listing that holds every task in that state. `working` is running or paused.
_LISTED_AS = {
    TaskState.TASK_STATE_INPUT_REQUIRED: Status.WAITING,
    TaskState.TASK_STATE_COMPLETED: Status.ENDED,
    TaskState.TASK_STATE_CANCELED: Status.ENDED,
    TaskState.TASK_STATE_FAILED: Status.ENDED,
}


@dataclass(frozen=True, slots=True)
class Agent:
    admitted: Admission
    graph: str
    seat: str
    author: str

    async def send(self, request: types.SendMessageRequest) -> types.SendMessageResponse:
        history_length = _history_length(request.configuration)
        visit, context_id, seq = await self._deliver(request)
        if request.configuration.return_immediately:
            view = await _present(visit, context_id)
        else:
            view = await _before_answer(visit, context_id, seq)
            async with aclosing(visit.hear(seq, Preview.NONE)) as heard:
                async for item in heard:
                    view.take(item)
        return types.SendMessageResponse(task=await view.task(history_length))

    async def stream(self, request: types.SendMessageRequest) -> Events:
        history_length = _history_length(request.configuration)
        visit, context_id, seq = await self._deliver(request)
        view = await _before_answer(visit, context_id, seq)
        return _events(visit, view, await view.task(history_length), visit.hear(seq), _is_outage)

    async def subscribe(self, request: types.SubscribeToTaskRequest) -> Events:
        view = await _present(visit := await self._existing(request.id))
        standing = view.standing
        if standing.end_reason:
            message = f"task {quoted(request.id)} has ended, so nothing more will come; get it"
            raise errors.UnsupportedOperationError(message)
        visit.check_room_to_hear()
        heard = visit.hear(standing.last_seq) if standing.status is Status.RUNNING else None
        goes_on = partial(_is_up_to_others, visit.seat)
        return _events(visit, view, await view.task(None), heard, goes_on)

    async def get(self, request: types.GetTaskRequest) -> types.Task:
        view = await _present(await self._existing(request.id))
        return await view.task(_history_length(request))

    async def cancel(self, request: types.CancelTaskRequest) -> types.Task:
        visit = await self._existing(request.id)
        try:
            await visit.cancel()
        except RefusedError as error:
            raise errors.TaskNotCancelableError(str(error)) from None
        return await (await _present(visit)).task(None)

    async def list(self, request: types.ListTasksRequest) -> types.ListTasksResponse:
        history_length, query = _history_length(request), _query(request)
        listing = RPCS["ListConversations"].operation
        page = await self.admitted.call(listing, {"graph": self.graph, **query})
        tasks = []
        size = 0
        for it in page:
            if not request.status or request.status == state_of(it.status, it.end_reason):
                with suppress(errors.TaskNotFoundError):  # it has just been deleted
                    view = await _present(visit := await self._existing(it.id))
                    with_artifacts = request.include_artifacts
                    tasks.append(await view.task(history_length, with_artifacts=with_artifacts))
                    size += tasks[-1].ByteSize()
                    visit.check_reply(size, "give a smaller pageSize")
        return types.ListTasksResponse(
            tasks=tasks,
            next_page_token=page.next_page_token,
            page_size=query["page_size"],
            total_size=page.total_size,
        )

    async def _deliver(self, request: types.SendMessageRequest) -> tuple[Visit, str, int]:
        """Gives the visit, its context's id, and the `seq` that the answer follows."""
        if request.configuration.task_push_notification_config.url:
            raise errors.PushNotificationNotSupportedError(NO_PUSH)
        message = request.message
        context_id = arguments.identifier("contextId", message.context_id, optional=True)
        verdict = verdict_in(utterance := await without_stalling(utterance_in, message))
        if message.task_id:
            visit = await self._existing(message.task_id)
            if context_id not in ("", _context_of(visit)):
                raise errors.InvalidParamsError("contextId is not that of the task")
        elif verdict:
            raise errors.InvalidParamsError("a message that decides an approval needs a taskId")
        else:
            # Clients that count their messages may use one id in several contexts.
            visit = await self._open(message_id=repr((context_id, message.message_id)))
        context_id = context_id or _context_of(visit)
        if verdict:
            receipt = await visit.decide(verdict.approval_id, verdict.approved, utterance.text)
        else:
            receipt = await visit.say(replace(utterance, labels={_CONTEXT_LABEL: context_id}))
        return visit, context_id, receipt.seq

    async def _existing(self, task_id: str) -> Visit:
        try:
            return await self._open(conversation_id=task_id, must_exist=True)
        except (NotFoundError, InvalidInputError) as error:
            if isinstance(error, InvalidInputError) and error.reason != "WRONG_GRAPH":
                raise
            raise errors.TaskNotFoundError(f"there is no task {quoted(task_id)}") from None

    async def _open(self, **which: Any) -> Visit:
        return await Visit.open(
            self.admitted, self.graph, seat=self.seat, author=self.author, **which
        )


def _context_of(visit: Visit) -> str:
    return visit.label(_CONTEXT_LABEL) or visit.conversation_id


async def _present(visit: Visit, context_id: str = "") -> TaskView:
    said, standing, _ = await visit.transcript()
    return TaskView(visit, context_id or _context_of(visit), said, standing)


async def _before_answer(visit: Visit, context_id: str, seq: int) -> TaskView:
    """However far it has gone since, so that an answer is always given in the same way."""
    said, standing, _ = await visit.transcript(through_seq=seq)
    (view := TaskView(visit, context_id, said, standing)).start_working()
    return view


async def _events(
    visit: Visit,
    view: TaskView,
    task: types.Task,
    answer: AsyncGenerator[Heard, None] | None,
    goes_on: Callable[[Standing], bool],
) -> Events:
    """The task, any answer that is under way, and what follows each stop that `goes_on` accepts."""
    yield types.StreamResponse(task=task)
    while answer or goes_on(view.standing):
        heard, answer = answer or visit.hear_on(view.standing.last_seq), None
        async with aclosing(view.updates(heard)) as updates:
            async for update in updates:
                yield update


def _is_up_to_others(seat: str, standing: Standing) -> bool:
    is_asked = not standing.paused and any(it.speaker == seat for it in standing.waits)
    return not (is_asked or standing.end_reason)


def _is_outage(standing: Standing) -> bool:
    return bool(standing.paused and standing.paused.reason is PauseReason.PROVIDER_UNAVAILABLE)


def _history_length(
    request: types.SendMessageConfiguration | types.GetTaskRequest | types.ListTasksRequest,
) -> int | None:
    validate_history_length(request)
    return request.history_length if request.HasField("history_length") else None


def _query(request: types.ListTasksRequest) -> dict[str, Any]:
    size = request.page_size if request.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    validate_page_size(size)
    since = request.status_timestamp_after  # which is inclusive, and ours is not
    after = since.ToDatetime(UTC) - timedelta.resolution if since.seconds > 0 else None
    return {
        "status": _LISTED_AS.get(request.status),
        "labels": {_CONTEXT_LABEL: request.context_id} if request.context_id else {},
        "updated_after": after,
        "order_by": "update_time",
        "page_size": size,
        "page_token": request.page_token,
        "with_total_size": True,
    }
