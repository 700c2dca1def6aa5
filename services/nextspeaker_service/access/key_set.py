"""An identity provider's keys: those that it publishes, and those that it withdrew lately."""

import math
from time import monotonic
from typing import Any, NamedTuple

import msgspec

from nextspeaker.api.hosting import excerpt
from nextspeaker.api.hosting.serving import logger
from nextspeaker_service.access.signing_keys import SigningKey, UnusableKeyError, published_key

_MOST_KEYS = 100


class BadKeySetError(Exception):
    """The provider's answer cannot replace the keys that are known."""


class _Answer(msgspec.Struct):
    keys: list[Any]


class _Held(NamedTuple):
    key: SigningKey
    until: float = math.inf  # a `monotonic` time, once the key is withdrawn


class KeySet:
    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._held: list[_Held] = []
        self._last_answer: bytes | None = None

    @property
    def keys(self) -> list[SigningKey]:
        """The published ones come first."""
        now = monotonic()
        return [key for key, until in self._held if now < until]

    def update(self, answer: bytes) -> None:
        if answer == self._last_answer:
            return
        published, now = _usable_keys(answer), monotonic()
        withdrawn = [
            _Held(key, min(until, now + self._grace))
            for key, until in self._held
            if now < until and key not in published
        ]
        self._held = [*map(_Held, published), *withdrawn[:_MOST_KEYS]]
        self._last_answer = answer
        logger().info(
            "read the keys at auth.jwt.jwks_url",
            published=[excerpt(key.id, 100) for key in published],
            withdrawn=[excerpt(key.id, 100) for key, _ in withdrawn],
        )


def _usable_keys(answer: bytes) -> list[SigningKey]:
    try:
        entries = msgspec.json.decode(answer, type=_Answer).keys
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        advice = "the URL to give is the `jwks_uri` in the provider's OpenID configuration"
        raise BadKeySetError(f"its answer is not JSON with a list of `keys`; {advice}") from None
    if len(entries) > _MOST_KEYS:
        raise BadKeySetError(f"it has over {_MOST_KEYS} keys")
    usable, skipped = [], []
    for number, entry in enumerate(entries, 1):
        try:
            usable.append(published_key(entry))
        except UnusableKeyError as error:
            skipped.append(f"key {number}: {error}")
    if not usable:
        raise BadKeySetError("; ".join(["it has no usable key", *skipped]))
    if skipped:
        logger().info("skipped keys at auth.jwt.jwks_url", causes=skipped)
    return usable
