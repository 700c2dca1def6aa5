"""What goes into a model call, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from nextspeaker.conversation.events import NO_USAGE, Usage
from nextspeaker.graph.spec import ModelSpec


@dataclass(frozen=True, slots=True)
class Request:
    model: ModelSpec
    messages: Sequence[dict[str, Any]]
    max_reply_bytes: int
    # A JSON Schema for the reply, enforced where the server can.
    schema: dict[str, Any] | None = None
    tools: Sequence[dict[str, Any]] = ()
    may_call_tools: bool = True
    may_be_empty: bool = False


@dataclass(slots=True)
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    # Whatever else the server put in the call. It may want that back, as with a signature.
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    truncated: bool
    usage: Usage
    tool_calls: Sequence[ToolCall] = ()
    extras: dict[str, Any] = field(default_factory=dict)  # such as the reasoning behind the calls


class Listener(Protocol):
    """Follows a reply as it is written."""

    def write(self, piece: str) -> None: ...

    def restart(self) -> None:
        """What was written is void."""


class ModelCallError(Exception):
    """A call failed. The message is safe to store and to show."""

    def __init__(
        self, message: str, *, retry: bool, outage: bool, retry_after: float = 0, status: int = 0
    ) -> None:
        """`retry`: the same call may work in a moment. `outage`: it is not the graph's fault."""
        super().__init__(message)
        self.retry = retry
        self.outage = outage
        self.retry_after = retry_after
        self.status = status
        self.body = ""  # all that the server said, in lower case
        self.usage = NO_USAGE
