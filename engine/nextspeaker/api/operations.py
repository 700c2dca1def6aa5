"""The table of operations: each RPC, the Engine method that it is, and who may call it.

The gRPC server, the HTTP routes, Client and the gatekeeper all read this table and nothing else.
An RPC that has no row here is not served. The request's fields are the method's arguments, by name.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, get_args

import msgspec

from nextspeaker.api.engine import Engine
from nextspeaker.conversation.events import Event, Message
from nextspeaker.conversation.values import Attachment


class Scope(IntEnum):
    """A kind of caller. Each may do all that those before it may."""

    PERSON = auto()  # a token for one person, which names their seats and conversations
    STAFF = auto()  # such a token with the claim `staff: true`
    STEERING = auto()  # a token for staff that also has the claim `steer: true`
    BACK_END = auto()  # an API key
    ADMIN = auto()


@dataclass(frozen=True)
class Operation:
    rpc: str
    method: str
    scope: Scope  # the least that may call it
    # The argument, besides `viewer`, that a person's token fills in with their seat. A customer may
    # make a call that has no `conversation_id` only if this is set.
    seat: str = ""
    seats: str = ""  # the argument that a person's token fills in with all of its seats
    signed: bool = False  # a person's call carries their own name as `author`
    resumable: bool = False  # a stream that can be opened again from a cursor, with no side effect
    search: str = ""  # the argument that holds words to look for in messages
    for_staff: tuple[str, ...] = ()  # the arguments that a customer's token may not give
    for_keys: tuple[str, ...] = ()  # the arguments that no person's token may give
    creates: str = ""  # the argument that holds a new conversation's id, which a token must cover
    # It gives what the whole tenant shares, such as a graph, and nothing of any conversation. So a
    # token's seats and conversations do not narrow it, and whoever may call it is shown all of it.
    shared: bool = False
    # Each item that it streams is about one conversation, and holds nothing that was said. A token
    # is shown, whole, the items about the conversations that it names.
    itemised: bool = False

    def __post_init__(self) -> None:
        if self._gives_speech and self.scope < Scope.ADMIN and "viewer" not in self.parameters:
            raise TypeError(f"{self.method} returns what was said, so it must take a `viewer`")
        reads_conversations = self._gives_speech or "conversation_id" in self.parameters
        if (self.shared or self.itemised) and reads_conversations:
            message = f"{self.method} reads conversations, so it cannot be `shared` or `itemised`"
            raise TypeError(message)

    def needs_viewer(self, arguments: Mapping[str, Any]) -> bool:
        """A listing that can search messages reads none of them unless it is asked to."""
        only_lists = self.search and not arguments.get(self.search) and not self._gives_speech
        return "viewer" in self.parameters and not only_lists

    @cached_property
    def _gives_speech(self) -> bool:
        return _holds_speech(self.signature.return_annotation)

    @cached_property
    def function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(Engine, self.method)
        return function

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return {name: it for name, it in self.signature.parameters.items() if name != "self"}


def _holds_speech(annotation: Any) -> bool:
    """Whether a type is, or holds, something that only an audience may hear."""
    if annotation in (Message, Event, Attachment):
        return True
    is_struct = hasattr(annotation, "__struct_fields__")
    inner = [it.type for it in msgspec.structs.fields(annotation)] if is_struct else ()
    return any(map(_holds_speech, inner or get_args(annotation)))


OPERATIONS = (
    Operation("RunConversation", "run", Scope.BACK_END),
    # An `opening` is the first speaker's words, and a token may speak only through its own seats.
    Operation(
        "CreateConversation",
        "create",
        Scope.STEERING,
        for_keys=("opening",),
        creates="conversation_id",
    ),
    Operation("ForkConversation", "fork", Scope.STEERING, creates="fork_id"),
    Operation("DeleteConversation", "delete", Scope.ADMIN),
    Operation("EraseConversations", "erase_conversations", Scope.ADMIN),
    Operation("MigrateConversation", "migrate", Scope.ADMIN),
    Operation("PostMessage", "post", Scope.PERSON, seat="speaker", seats="seats", signed=True),
    Operation("DecideApproval", "decide_approval", Scope.PERSON, seats="seats", signed=True),
    Operation("HandOff", "hand_off", Scope.STEERING),
    Operation("PauseConversation", "pause", Scope.STEERING),
    Operation("ResumeConversation", "resume", Scope.STEERING),
    Operation("CancelConversation", "cancel", Scope.STEERING),
    Operation("TakeOver", "take_over", Scope.STAFF, signed=True),
    Operation("HandBack", "hand_back", Scope.STAFF),
    Operation("WatchConversation", "watch", Scope.PERSON, resumable=True),
    Operation("WatchFeed", "watch_feed", Scope.STAFF, resumable=True, itemised=True),
    Operation("GetConversation", "get", Scope.PERSON),
    Operation(
        "ListConversations",
        "list_conversations",
        Scope.PERSON,
        seat="awaiting",
        search="query",
        for_staff=("labels", "author", "query", "needs_person", "forked_from"),
    ),
    Operation("ListMessages", "list_messages", Scope.PERSON),
    Operation("SearchMessages", "search_messages", Scope.STAFF, search="query"),
    Operation("GetAttachment", "get_attachment", Scope.PERSON),
    Operation("GetMemory", "get_memory", Scope.PERSON),
    Operation("GetPrompt", "get_prompt", Scope.ADMIN),
    Operation("PutGraph", "put_graph", Scope.ADMIN),
    Operation("GetGraph", "get_graph", Scope.STAFF, shared=True),
    Operation("ListGraphs", "list_graphs", Scope.STAFF, shared=True),
    Operation("CheckGraph", "check_graph", Scope.BACK_END),
    Operation("PutDocument", "put_document", Scope.BACK_END),
    Operation("DeleteDocument", "delete_document", Scope.BACK_END),
    Operation("ListDocuments", "list_documents", Scope.STAFF, shared=True),
    Operation("Search", "search", Scope.STAFF, shared=True),
)
