"""Optional parts."""

from collections.abc import Iterator
from contextlib import contextmanager

from nextspeaker.errors import InvalidInputError


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of an optional part."""
    try:
        yield
    except ImportError:
        message = f"{feature} needs the `{extra}` extra of nextspeaker"
        raise InvalidInputError(message, "MISSING_EXTRA", extra=extra) from None
