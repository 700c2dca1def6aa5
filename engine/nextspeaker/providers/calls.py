"""What goes into a model call, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from nextspeaker.conversation.values import Usage
from nextspeaker.memory.parts import PromptMessage
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.plan.plan import Model
from nextspeaker.providers.outcomes import Verdict

EMPTY_WINDOW = MemoryWindow([], 0, cut=False)


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: Model
    messages: Sequence[PromptMessage]
    max_reply_bytes: int
    # Our own count of the prompt. It is taken only where the server's is missing or in doubt.
    count_tokens: Callable[[], int]
    window: MemoryWindow = EMPTY_WINDOW  # what `messages` hold of the history
    # A JSON Schema for the reply, enforced where the server can.
    schema: dict[str, Any] | None = None
    tools: Sequence[dict[str, Any]] = ()
    tool_choice: str = ""  # one of TOOL_MODES, or a tool's name
    # The tools are left out if the server allows it, since some ignore a `tool_choice` of "none".
    hides_tools: bool = False
    stop: Sequence[str] = ()
    may_be_empty: bool = False  # the turn has called a tool, which may be all that it had to do
    has_earlier_words: bool = False  # in this turn, so a cut leaves something to store
    has_fallback: bool = False  # so it does not wait for a model that is failing others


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
    usage: Usage  # of the last try alone; a `Meter` has them all
    tool_calls: Sequence[ToolCall] = ()
    extras: dict[str, Any] = field(default_factory=dict)  # such as the reasoning behind the calls
    first_text_time: float = 0  # by the monotonic clock
    digest: str = ""  # of the request that it answers
    dialect: Mapping[str, Any] = field(default_factory=dict)  # how that differed from a plain one
    was_streamed: bool = False  # some servers ignore `stream`, and send one document


class Listener(Protocol):
    """Follows a reply as it is written."""

    def write(self, piece: str) -> None: ...

    def restart(self) -> None:
        """What was written is void."""


class ModelCallError(Exception):
    """A call failed. The message is safe to store and to show."""

    def __init__(
        self,
        message: str,
        verdict: Verdict,
        *,
        status: int = 0,
        words: str = "",
        retry_after: float = 0,
    ) -> None:
        """`words` is all that the server said, in lower case. It may quote the prompt."""
        super().__init__(f"{message}; {verdict.advice}" if verdict.advice else message)
        self.outcome = verdict.outcome
        self.outage = verdict.is_outage
        self.status = status
        self.words = words
        self.retry_after = retry_after


class NotSentError(ModelCallError):
    """The model is failing other calls, so it was spared this one."""


class Unwatched:
    def write(self, piece: str) -> None:
        pass

    def restart(self) -> None:
        pass
