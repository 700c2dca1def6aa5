"""Applying an operation's row to a caller: whether they may call it, and as whom."""

import hashlib
from typing import Any

from nextspeaker import PermissionDeniedError
from nextspeaker.api.hosting import listed, name_key, quoted
from nextspeaker.api.hosting.serving import Operation, Scope, for_person, root_id
from nextspeaker_service.access.callers import Caller

CREDENTIALS = {
    Scope.STAFF: "an API key, or a token for staff",
    Scope.STEERING: "an API key, or a token for staff with the claim `steer`",
    Scope.BACK_END: "an API key",
    Scope.ADMIN: "an admin key",
}


def permitted(caller: Caller, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to call it with. A person's token fills in who they are."""
    check_scope(caller, operation)
    if caller.scope < Scope.STAFF:
        for name in filter(arguments.get, operation.for_staff):
            raise _needs(Scope.STAFF, f"`{name}`")
    if caller.is_person:
        for name in filter(arguments.get, operation.for_keys):
            raise _needs(Scope.BACK_END, f"`{name}`")
    wants_everything = operation.needs_viewer(arguments) and not arguments.get("viewer")
    # A token's first seat is its viewer by default, but a search must say whose view it is of.
    has_default = caller.is_person and not operation.search
    if wants_everything and caller.scope is not Scope.ADMIN and not has_default:
        message = "the operator's view needs an admin key; give a `viewer`"
        raise PermissionDeniedError(message, "SCOPE_MISSING")
    if caller.is_person and not (operation.shared or operation.itemised):
        return _as_person(caller, operation, dict(arguments))
    return arguments


def check_scope(caller: Caller, operation: Operation, what: str = "this call") -> None:
    if caller.scope < operation.scope:
        raise _needs(operation.scope, what)


def shown_to(caller: Caller, operation: Operation, result: Any) -> Any:
    """None if nothing of it may be shown."""
    if caller.is_person and operation.itemised:
        return result if _is_granted(caller, result.conversation_id) else None
    if caller.is_person and not operation.shared:
        return for_person(result, caller.seats, caller.is_staff)
    return result


def _needs(scope: Scope, what: str) -> PermissionDeniedError:
    return PermissionDeniedError(f"{what} needs {CREDENTIALS[scope]}", "SCOPE_MISSING")


def _as_person(caller: Caller, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    seat = operation.seat
    if operation.creates:
        _check_may_create(caller, arguments.setdefault(operation.creates, ""))
    if "conversation_id" in arguments:
        _check_granted(caller, arguments["conversation_id"])
    elif caller.conversations != "*":
        arguments["conversation_id"] = _only_conversation(caller, operation)
    elif caller.is_staff and operation.search:
        seat = ""  # staff look through all conversations, and not only those that await them
    elif not seat:
        # Neither a conversation nor a seat would keep the call to what is this person's.
        raise _needs(Scope.BACK_END, "this call")
    # Staff may name a model that they have taken over. The engine refuses all else but `seats`.
    if seat and not (caller.is_staff and operation.seats and arguments.get(seat)):
        arguments[seat] = _own_seat(caller, arguments.get(seat, ""))
    if operation.needs_viewer(arguments) or arguments.get("viewer"):
        arguments["viewer"] = _own_seat(caller, arguments.get("viewer", ""))
    if operation.seats:
        asked = arguments.get(operation.seats) or caller.seats
        arguments[operation.seats] = [_own_seat(caller, seat) for seat in asked]
    if operation.signed:
        if arguments.get("author", "") not in ("", caller.author):
            message = f"the token is for {quoted(caller.author)}, who cannot post as another"
            raise PermissionDeniedError(message, "AUTHOR_NOT_GRANTED")
        arguments["author"] = caller.author
    if request_id := arguments.get("request_id"):
        # Otherwise one person's call could be taken for a repeat of another's.
        own = f"{caller.author}\n{request_id}"
        arguments["request_id"] = hashlib.sha256(own.encode()).hexdigest()
    return arguments


def _only_conversation(caller: Caller, operation: Operation) -> str:
    """What a call that names no conversation is kept to, when the token names some."""
    if "conversation_id" not in operation.parameters:
        message = 'only a token for "*" has an inbox; get the conversations that this one names'
    elif len(caller.conversations) != 1:
        message = 'only a token for "*" searches several conversations; give a `conversation_id`'
    else:
        return caller.conversations[0]
    raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")


def _is_granted(caller: Caller, conversation_id: str) -> bool:
    names = {root_id(conversation_id), conversation_id}
    return caller.conversations == "*" or not names.isdisjoint(caller.conversations)


def _check_granted(caller: Caller, conversation_id: str) -> None:
    if not _is_granted(caller, conversation_id):
        message = f"the token is not for conversation {quoted(root_id(conversation_id))}"
        raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")


def _check_may_create(caller: Caller, new_id: str) -> None:
    if not _is_granted(caller, new_id):
        message = 'only a token for "*" makes conversations under ids that it does not name'
        raise PermissionDeniedError(message, "CONVERSATION_NOT_GRANTED")


def _own_seat(caller: Caller, spelling: str) -> str:
    for seat in caller.seats:
        if not spelling or name_key(seat) == name_key(spelling):
            return seat
    message = f"the token is not for {quoted(spelling)}; its seats are: {listed(caller.seats)}"
    raise PermissionDeniedError(message, "SEAT_NOT_GRANTED")
