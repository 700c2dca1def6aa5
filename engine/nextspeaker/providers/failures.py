"""What went wrong with an HTTP call, in a few words."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

import aiohttp

from nextspeaker.base.retry_after import retry_after
from nextspeaker.base.text import excerpt
from nextspeaker.providers import outcomes
from nextspeaker.providers.calls import ModelCallError

LONGEST_REFUSAL = 65_536
_ERROR_STATUS = re.compile("[45][0-9][0-9]")


def refusal_of(status: int, reason: str, headers: Mapping[str, str], data: bytes) -> ModelCallError:
    body: object = data.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        body = json.loads(data)
    words = str(body).lower()
    return ModelCallError(
        f"HTTP {status}: {error_message(body or reason)}",
        outcomes.of_error(status, words),
        status=status,
        words=words,
        retry_after=retry_after(headers),
    )


def reported_in_stream(error: object) -> ModelCallError:
    """An error under HTTP 200 is sorted by the code that it carries, if any."""
    fields = error if isinstance(error, dict) else {}
    codes = (str(fields.get(key)) for key in ("code", "status", "status_code", "http_status_code"))
    status = next((int(it) for it in codes if _ERROR_STATUS.fullmatch(it)), outcomes.IN_STREAM)
    words = str(error).lower()
    return ModelCallError(
        f"it reported an error: {error_message(error)}",
        outcomes.of_error(status, words),
        status=status,
        words=words,
    )


def error_message(error: object) -> str:
    """The words in an error body, which servers nest in several ways."""
    if isinstance(error, list) and error:
        return error_message(error[0])
    if isinstance(error, dict):
        for key in ("error", "message", "detail"):
            if error.get(key):
                return error_message(error[key])
    return excerpt(str(error), 500)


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
