"""What goes into a model call, and what comes out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from nextspeaker.conversation.events import NO_USAGE, Usage
from nextspeaker.memory.parts import PromptMessage
from nextspeaker.plan.plan import Model

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum (?:context|model) length"
    r"|(?:prompt|input) is too long|exceeds the maximum number of tokens|context length is only"
    r"|exceeds? the (?:available )?context|reduce the length of the (?:input )?(?:messages|prompt)"
)
_CONTEXT_SIZE = re.compile(r"(?:n_ctx\W{1,4}|context length is (?:only )?)(\d{3,9})")


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: Model
    messages: Sequence[PromptMessage]
    max_reply_bytes: int
    # Our own count of the prompt. It is taken only where the server's is missing or in doubt.
    count_tokens: Callable[[], int]
    # The tokens of the history's window alone, which were counted when its messages were stored.
    window_tokens: int = 0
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
    first_text_time: float = 0  # by the monotonic clock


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

    @property
    def overflow(self) -> bool:
        """Whether the prompt was too long for the model."""
        return self.status == 413 or (self.status != 429 and bool(_OVERFLOW.search(self.body)))

    @property
    def context_tokens(self) -> int | None:
        """The model's context, if the server mentioned it."""
        return int(found[1]) if (found := _CONTEXT_SIZE.search(self.body)) else None


class Unwatched:
    def write(self, piece: str) -> None:
        pass

    def restart(self) -> None:
        pass
