"""What events are made of. The rules at the top of `events` hold for these too."""

from enum import StrEnum, auto
from typing import Self

from msgspec import Struct

UNKNOWN = "unknown"


class OpenEnum(StrEnum):
    """A client reads a value that only a later server knows as "unknown", which is no member."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if value != UNKNOWN:
            return None
        unknown = str.__new__(cls, UNKNOWN)
        unknown._name_, unknown._value_ = UNKNOWN.upper(), UNKNOWN
        return unknown


class Role(OpenEnum):
    HUMAN = auto()
    AI = auto()


class DecidedBy(OpenEnum):
    HINT = auto()
    CLIENT = auto()
    ONLY = auto()
    TOWARD = auto()
    SELECT = auto()
    BACK = auto()
    ROUND_ROBIN = auto()
    RANDOM = auto()
    FALLBACK = auto()
    TIMEOUT = auto()


class RejectReason(OpenEnum):
    NO_EDGE = auto()
    UNKNOWN_SPEAKER = auto()
    EDGE_CLOSED = auto()


class WaitReason(OpenEnum):
    HANDOFF = auto()
    POST = auto()


class PauseReason(OpenEnum):
    REQUESTED = auto()
    PROVIDER_UNAVAILABLE = auto()
    SPEAKER_FAILED = auto()
    CRASH_LOOP = auto()


class EndReason(OpenEnum):
    TERMINATED = auto()
    COMPLETED = auto()
    NO_HANDOFF = auto()
    CANCELLED = auto()
    MAX_TURNS = auto()
    MAX_UNATTENDED_TURNS = auto()
    MAX_TOTAL_TOKENS = auto()
    MAX_COST = auto()
    MAX_DURATION = auto()


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What model calls consumed. `estimated` if any count is ours and not the provider's."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    model_calls: int = 0
    cost: float = 0.0
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            model_calls=self.model_calls + other.model_calls,
            cost=self.cost + other.cost,
            estimated=self.estimated or other.estimated,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


NO_USAGE = Usage()


class Attachment(Struct, frozen=True, omit_defaults=True):
    """A file. Give `name` and `data`, and `media_type` unless the name says it.

    An event holds every field but `data`, which is stored outside the log.
    """

    name: str = ""
    media_type: str = ""
    data: bytes = b""
    id: str = ""
    size: int = 0
    tool: str = ""  # that gave it, if one did

    def __repr__(self) -> str:
        return f"<Attachment {self.name!r}, {self.media_type}, {self.size or len(self.data)} bytes>"


class Approval(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A tool call that runs only if it is approved. `arguments` is the JSON that it will get."""

    id: str
    tool: str = ""
    arguments: str = ""
    call_id: str = ""
