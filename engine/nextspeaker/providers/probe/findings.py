"""What a probe found."""

from enum import StrEnum, auto
from typing import Any

from msgspec import Struct


class Verdict(StrEnum):
    WORKS = auto()  # accepted and obeyed
    PARTLY = auto()
    IGNORED = auto()  # accepted, to no effect
    REFUSED = auto()  # answered with an error
    UNKNOWN = auto()  # tried, and the answer shows neither
    UNTESTED = auto()


class Finding(Struct, frozen=True):
    verdict: Verdict
    detail: str = ""
    model_keys: dict[str, Any] = {}  # that a graph should set, because of this
    counts: dict[str, int] = {}
