"""What each scope may ask, and what a person's token is shown of the answer."""

import hashlib
from typing import Any

from msgspec.structs import replace

from nextspeaker import (
    Conversation,
    Event,
    Message,
    Page,
    PermissionDeniedError,
    Started,
    Usage,
    Window,
)
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.conversation.family import SEPARATOR
from nextspeaker.plan.names import name_key
from nextspeaker_service.access.callers import Caller, Scope

# By Engine method. One that is missing here needs the admin scope.
_LEAST_SCOPE = {
    **dict.fromkeys(
        ["watch", "post", "get", "list_conversations", "list_messages", "get_memory"], Scope.PERSON
    ),
    **dict.fromkeys(
        ["run", "create", "hand_off", "pause", "resume", "cancel", "fork"], Scope.BACK_END
    ),
    **dict.fromkeys(["get_graph", "list_graphs", "check_graph"], Scope.BACK_END),
}
_TAKE_A_VIEWER = ("run", "watch", "list_messages", "get_memory")


def permitted(caller: Caller, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to call it with. A person's token fills in who they are."""
    if caller.scope < (needed := _LEAST_SCOPE.get(method, Scope.ADMIN)):
        key = "an admin key" if needed is Scope.ADMIN else "an API key"
        raise PermissionDeniedError(f"this call needs {key}", "SCOPE_MISSING")
    if caller.scope is Scope.BACK_END and method in _TAKE_A_VIEWER and not arguments.get("viewer"):
        message = "the operator's view needs an admin key; give a `viewer`"
        raise PermissionDeniedError(message, "SCOPE_MISSING")
    return (
        _as_person(caller, method, dict(arguments)) if caller.scope is Scope.PERSON else arguments
    )


def _as_person(caller: Caller, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if method == "list_conversations":
        if caller.conversations != "*":
            message = 'only a token for "*" has an inbox; get the conversations that this one names'
            raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")
        return arguments | {"awaiting": _own_seat(caller, arguments.get("awaiting", ""))}
    root = arguments["conversation_id"].partition(SEPARATOR)[0]
    if caller.conversations != "*" and not {root, arguments["conversation_id"]} & {
        *caller.conversations
    }:
        message = f"the token is not for conversation {quoted(root)}"
        raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")
    if method in _TAKE_A_VIEWER:
        arguments["viewer"] = _own_seat(caller, arguments.get("viewer", ""))
    if method == "post":
        if arguments.setdefault("author", caller.author) != caller.author:
            message = f"the token is for {quoted(caller.author)}, who cannot post as another"
            raise PermissionDeniedError(message, "AUTHOR_NOT_GRANTED")
        arguments["speaker"] = _own_seat(caller, arguments.get("speaker", ""))
        if request_id := arguments.get("request_id"):  # or one person's could swallow another's
            own = f"{caller.author}\n{request_id}"
            arguments["request_id"] = hashlib.sha256(own.encode()).hexdigest()
    return arguments


def _own_seat(caller: Caller, spelling: str) -> str:
    for seat in caller.seats:
        if not spelling or name_key(seat) == name_key(spelling):
            return seat
    message = f"the token is not for {quoted(spelling)}; its seats are: {listed(caller.seats)}"
    raise PermissionDeniedError(message, "SEAT_NOT_GRANTED")


def shown_to(caller: Caller, result: Any) -> Any:
    """A person gets what their seat hears, and none of the machinery. None: skip this event."""
    return _heard(result) if caller.scope is Scope.PERSON else result


def _heard(result: Any) -> Any:
    match result:
        case Page():
            return Page(map(_heard, result), result.next_page_token)
        case Event():
            is_tool = result.tool_called or result.tool_returned
            return None if is_tool else replace(result, body=_heard(result.body))
        case Window():
            return replace(result, messages=tuple(map(_heard, result.messages)))
        case Conversation():
            paused = result.paused and replace(result.paused, detail="", usage=Usage())
            return replace(result, variables={}, participants=(), usage=Usage(), paused=paused)
        case Message():
            return replace(result, raw="", variables={}, usage=Usage())
        case Started():
            return replace(result, variables={}, seed=0)
    return replace(result, usage=Usage()) if hasattr(result, "usage") else result
