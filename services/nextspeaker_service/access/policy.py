"""Applying an operation's row to a caller: whether they may call it, and as whom."""

import hashlib
from typing import Any

from nextspeaker import PermissionDeniedError
from nextspeaker.api.hosting import listed, name_key, quoted
from nextspeaker.api.hosting.serving import Operation, Scope, for_person, root_id
from nextspeaker_service.access.callers import Caller


def permitted(caller: Caller, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to call it with. A person's token fills in who they are."""
    if caller.scope < operation.scope:
        key = "an admin key" if operation.scope is Scope.ADMIN else "an API key"
        raise PermissionDeniedError(f"this call needs {key}", "SCOPE_MISSING")
    if caller.scope is Scope.PERSON:
        return _as_person(caller, operation, dict(arguments))
    wants_everything = "viewer" in operation.parameters and not arguments.get("viewer")
    if wants_everything and caller.scope is not Scope.ADMIN:
        message = "the operator's view needs an admin key; give a `viewer`"
        raise PermissionDeniedError(message, "SCOPE_MISSING")
    return arguments


def shown_to(caller: Caller, result: Any) -> Any:
    """None if nothing of it may be shown."""
    return for_person(result, caller.seats) if caller.scope is Scope.PERSON else result


def _as_person(caller: Caller, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    if "conversation_id" in arguments:
        _check_granted(caller, arguments["conversation_id"])
    elif caller.conversations != "*":
        message = 'only a token for "*" has an inbox; get the conversations that this one names'
        raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")
    elif not operation.seat:
        # Neither a conversation nor a seat would keep the call to what is this person's.
        raise PermissionDeniedError("this call needs an API key", "SCOPE_MISSING")
    for name in {"viewer", operation.seat} & operation.parameters.keys():
        arguments[name] = _own_seat(caller, arguments.get(name, ""))
    if operation.seats:
        asked = arguments.get(operation.seats) or caller.seats
        arguments[operation.seats] = [_own_seat(caller, seat) for seat in asked]
    if operation.signed and arguments.setdefault("author", caller.author) != caller.author:
        message = f"the token is for {quoted(caller.author)}, who cannot post as another"
        raise PermissionDeniedError(message, "AUTHOR_NOT_GRANTED")
    if request_id := arguments.get("request_id"):
        # Otherwise one person's call could be taken for a repeat of another's.
        own = f"{caller.author}\n{request_id}"
        arguments["request_id"] = hashlib.sha256(own.encode()).hexdigest()
    return arguments


def _check_granted(caller: Caller, conversation_id: str) -> None:
    root = root_id(conversation_id)
    if caller.conversations != "*" and not {root, conversation_id} & {*caller.conversations}:
        message = f"the token is not for conversation {quoted(root)}"
        raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")


def _own_seat(caller: Caller, spelling: str) -> str:
    for seat in caller.seats:
        if not spelling or name_key(seat) == name_key(spelling):
            return seat
    message = f"the token is not for {quoted(spelling)}; its seats are: {listed(caller.seats)}"
    raise PermissionDeniedError(message, "SEAT_NOT_GRANTED")
