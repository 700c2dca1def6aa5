"""How long a server asks to be left alone."""

from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

_LONGEST = 86_400


def retry_after(headers: Mapping[str, str]) -> float:
    """In seconds, and 0 if it does not say. `headers` must ignore letter case."""
    return min(max(0.0, _as_stated(headers)), _LONGEST)


def _as_stated(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    return 0.0
