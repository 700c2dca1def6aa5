"""What went wrong with an HTTP call, in a few words."""

import json
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

import aiohttp
import httpx2

from nextspeaker.base.text import excerpt
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.stream import error_message

_LONGEST_RETRY_AFTER = 86_400
_LONGEST_BODY = 65_536


async def refusal_in(response: httpx2.Response) -> ModelCallError:
    data, status = b"", response.status_code
    async for part in response.aiter_bytes():
        if len(data := data + part) > _LONGEST_BODY:
            break
    body: object = data.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        body = json.loads(data)
    passing = status in (408, 409, 425, 429) or status >= httpx2.codes.INTERNAL_SERVER_ERROR
    failure = ModelCallError(
        f"HTTP {status}: {error_message(body or response.reason_phrase)}",
        retry=passing,
        outage=passing or status in (401, 402, 403),
        retry_after=min(max(0.0, _retry_after(response.headers)), _LONGEST_RETRY_AFTER),
        status=status,
    )
    failure.body = str(body).lower()
    return failure


def _retry_after(headers: httpx2.Headers) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    return 0.0


def network_cause(error: BaseException) -> str:
    """The client wraps every network error as a time-out or a "connection error"."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError | TimeoutError):
        error = error.__cause__
    if isinstance(error, TimeoutError):
        return "it timed out"
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return f"cannot connect: {'connection refused' if refused else excerpt(str(error), 200)}"
    return f"the connection broke ({type(error).__name__})"
