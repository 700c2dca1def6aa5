"""A2A 0.3, which a request with no `A2A-Version` speaks, by way of the SDK's conversions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from a2a import types
from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as old
from google.protobuf.message import Message as Proto
from pydantic import BaseModel, ValidationError


class _Method(NamedTuple):
    successor: str
    request: type[BaseModel]
    upgrade: Callable[[Any], Proto]


METHODS = {
    "message/send": _Method(
        "SendMessage", old.SendMessageRequest, conversions.to_core_send_message_request
    ),
    "message/stream": _Method(
        "SendStreamingMessage",
        old.SendStreamingMessageRequest,
        conversions.to_core_send_message_request,
    ),
    "tasks/get": _Method("GetTask", old.GetTaskRequest, conversions.to_core_get_task_request),
    "tasks/cancel": _Method(
        "CancelTask", old.CancelTaskRequest, conversions.to_core_cancel_task_request
    ),
    "tasks/resubscribe": _Method(
        "SubscribeToTask",
        old.TaskResubscriptionRequest,
        conversions.to_core_subscribe_to_task_request,
    ),
    "agent/getAuthenticatedExtendedCard": _Method(
        "GetExtendedAgentCard",
        old.GetAuthenticatedExtendedCardRequest,
        conversions.to_core_get_extended_agent_card_request,
    ),
}


def upgraded(name: str, params: dict[str, Any]) -> tuple[str, Proto]:
    method = METHODS[name]
    try:
        request = method.request.model_validate({"id": 0, "params": params})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    return method.successor, method.upgrade(request)


def as_json(result: Proto) -> dict[str, Any]:
    return _downgraded(result).model_dump(mode="json", by_alias=True, exclude_none=True)


def _downgraded(result: Proto) -> BaseModel:
    match result:
        case types.SendMessageResponse():
            return conversions.to_compat_task(result.task)
        case types.Task():
            return conversions.to_compat_task(result)
        case types.AgentCard():
            return conversions.to_compat_agent_card(result)
    assert isinstance(result, types.StreamResponse)
    event = conversions.to_compat_stream_response(result).result
    if isinstance(event, old.TaskStatusUpdateEvent):
        # The SDK leaves it unset at input-required, though a stream ends there too.
        event.final = event.status.state is not old.TaskState.working
    return event
