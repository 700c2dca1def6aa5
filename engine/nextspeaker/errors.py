"""What the engine raises. Each class has one gRPC status code, so Client raises the same ones."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class NextspeakerError(Exception):
    """`reason` is a stable word for programs, and `details` holds the message's variable parts."""

    def __init__(self, message: str, reason: str = "UNKNOWN", /, **details: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.details = details


class InvalidInputError(NextspeakerError):
    """The input is malformed or too large, whatever state the conversation is in."""


class NotFoundError(NextspeakerError):
    """There is no such conversation, graph, collection or document."""


class AlreadyExistsError(NextspeakerError):
    """The conversation's id or the graph's name is taken."""


class RefusedError(NextspeakerError):
    """The graph, the conversation's state or the engine's set-up does not allow this."""


class AbortedError(NextspeakerError):
    """The conversation has moved past the turn that the caller expected."""


class OutOfRangeError(NextspeakerError):
    """The cursor is past the last event, or older than what the feed keeps."""


class UnauthenticatedError(NextspeakerError):
    """The token is missing, expired or not one of the server's."""


class PermissionDeniedError(NextspeakerError):
    """The token does not allow this."""


class ExhaustedError(NextspeakerError):
    """The tenant is at one of its caps."""

    @property
    def retry_after(self) -> float:
        """In seconds."""
        return float(self.details.get("retry_after", 0))


class UnavailableError(NextspeakerError):
    """The store or the server cannot be used at the moment. Trying again may work."""


class NewerFormatError(UnavailableError):
    """A later version stored this, so it is left alone. A replica of that version can serve it."""

    def __init__(self, what: str) -> None:
        message = f"a newer nextspeaker wrote this {what}; ask a newer replica, or upgrade this one"
        super().__init__(message, "NEWER_FORMAT")


class EmbeddingsUnavailableError(UnavailableError):
    """It is the model of the config's `embeddings` that is out of reach, and not the store."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "EMBEDDINGS_UNAVAILABLE")


class Problem(Struct, frozen=True, kw_only=True):
    """One thing wrong with a graph or a config file. `line` is 0 where there is no text."""

    file: str = ""
    line: int = 0
    code: str
    message: str
    suggestion: str = ""
    severity: Literal["error", "warning", "unknown"] = "error"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        label = "warning: " if self.severity == "warning" else ""
        advice = f"; {self.suggestion}" if self.suggestion else ""
        return f"{place}: {label}{self.message}{advice} [{self.code}]"


class GraphError(InvalidInputError):
    """A graph does not load. `problems` holds everything that is wrong with it."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)), "INVALID_GRAPH")
        self.problems = tuple(problems)

    def __reduce__(self) -> tuple[type["GraphError"], tuple[Sequence[Problem]]]:
        return type(self), (self.problems,)
