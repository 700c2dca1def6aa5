"""Where a conversation stands, as the status of a task."""

from typing import Any

import msgspec
from a2a import types
from a2a.types import TaskState
from google.protobuf.json_format import ParseDict

from nextspeaker import EndReason, Status
from nextspeaker.api.hosting.visits import Standing
from nextspeaker_service.doors.front.standings import notice, pause_error

# Any other ending is a limit that was reached.
_ENDINGS = {
    EndReason.TERMINATED: TaskState.TASK_STATE_COMPLETED,
    EndReason.COMPLETED: TaskState.TASK_STATE_COMPLETED,
    EndReason.NO_HANDOFF: TaskState.TASK_STATE_COMPLETED,
    EndReason.CANCELLED: TaskState.TASK_STATE_CANCELED,
}


def state_of(status: Status, end_reason: EndReason | None) -> TaskState:
    """A pause is `working`, since it can be lifted, and asks the caller no question."""
    if end_reason:
        return _ENDINGS.get(end_reason, TaskState.TASK_STATE_FAILED)
    if status is Status.WAITING:
        return TaskState.TASK_STATE_INPUT_REQUIRED
    return TaskState.TASK_STATE_WORKING


def status_parts(standing: Standing, seat: str, answer: str) -> list[types.Part]:
    """What the status's message holds. With no parts, there is no message."""
    if standing.paused:
        return [types.Part(text=str(pause_error(standing.paused)))]
    match state_of(standing.status, standing.end_reason):
        case TaskState.TASK_STATE_WORKING:
            return []
        case TaskState.TASK_STATE_FAILED:
            return [types.Part(text=f"the conversation reached its limit of {standing.end_reason}")]
    text = answer or notice(standing, seat)
    # The arguments stay as text, since a data part would round large numbers.
    approvals = [
        data_part({"approval_id": asked.id, "tool": asked.tool, "arguments": asked.arguments})
        for it in standing.waits
        if (asked := it.approval) and it.speaker == seat
    ]
    return [types.Part(text=text), *approvals] if text else approvals


def details(standing: Standing) -> dict[str, Any]:
    """What the protocol has no place for, as a task's metadata."""
    found = {
        "status": standing.status,
        "end_reason": standing.end_reason,
        "waiting": standing.waits,
    }
    return {"nextspeaker": msgspec.json.decode(msgspec.json.encode(found))}


def data_part(value: dict[str, Any]) -> types.Part:
    return ParseDict({"data": value, "mediaType": "application/json"}, types.Part())
