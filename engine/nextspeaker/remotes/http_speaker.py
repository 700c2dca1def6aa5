"""A remote speaker over HTTP: the turn is POSTed as JSON, and so is the answer given."""

import asyncio
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import closest
from nextspeaker.base.text import quoted
from nextspeaker.base.url_templates import UrlTemplate
from nextspeaker.remotes.failures import RemoteError, too_large, too_slow
from nextspeaker.remotes.keys import Key
from nextspeaker.remotes.turn_call import Answer, TurnCall, plain_message, plain_turn

if TYPE_CHECKING:
    from nextspeaker.remotes.http_client import HttpClient, Response

_PASSING_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_LONGEST_ESCAPE = len(r"\u0000")
_TYPO_LIKENESS = 0.8  # `txt` and `variable` are typos, while `context` and `date` are not
_MOST_NAMES_COMPARED = 100


class _File(msgspec.Struct):
    data: bytes
    name: str | None = None
    media_type: str | None = None


class _Answer(msgspec.Struct):
    text: str | None = None
    next: str | None = None
    variables: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    attachments: list[_File] | None = None


class HttpTransport:
    def __init__(self, client: "HttpClient", limits: InputLimits) -> None:
        self._client = client
        self._most_bytes = room_for_json(limits)

    async def take_turn(self, call: TurnCall) -> Answer:
        response = await self._post(call)
        if not response.is_success:
            raise refusal(response, call.key)
        if not response.is_whole:
            raise RemoteError(too_large(self._most_bytes))
        return None if response.status == HTTPStatus.NO_CONTENT else _answer_in(response, call.key)

    async def _post(self, call: TurnCall) -> "Response":
        url = UrlTemplate(call.remote.url)
        try:
            async with asyncio.timeout(call.timeout):
                return await self._client.send(
                    "POST",
                    url.origin,
                    url.path_and_query({}, ()),
                    headers=call.headers,
                    json=msgspec.json.encode(plain_turn(call.turn, plain_message)),
                    most_bytes=self._most_bytes,
                    patience=call.timeout,
                )
        except TimeoutError:
            raise too_slow(call.timeout) from None


def room_for_json(limits: InputLimits) -> int:
    """Room for any answer within the limits. Each part is held to its own limit afterwards."""
    in_base64 = limits.attachment_bytes * 4 // 3
    return _LONGEST_ESCAPE * (limits.message_bytes + limits.variables_bytes) + in_base64


def refusal(response: "Response", key: Key, circumstance: str = "") -> RemoteError:
    status = response.status
    return RemoteError(
        response.verdict + circumstance,
        key.hidden_in(response.text),
        outage=status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _PASSING_REFUSALS,
        retry_after=response.retry_after,
    )


def _answer_in(response: "Response", key: Key) -> Answer:
    try:
        written = msgspec.json.decode(response.body.decode("utf-8-sig"))
        answer = msgspec.convert(written, _Answer)
    except msgspec.ValidationError as error:
        raise RemoteError("its answer has the wrong form", key.hidden_in(str(error))) from None
    except UnicodeDecodeError:
        raise RemoteError("its answer is not in UTF-8") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        text = key.hidden_in(response.text)
        said = f"{error}, in {text}" if text else "it is empty; to pass, answer with 204"
        raise RemoteError("its answer is not JSON", said) from None
    if mistake := _mistake_in(written):
        raise RemoteError(mistake, key.hidden_in(response.text))
    return _given(answer) | {"attachments": [_given(it) for it in answer.attachments or ()]}


def _mistake_in(written: dict[str, Any]) -> str:
    """Unknown fields are let through, unless they seem to stand in the place of known ones."""
    known = _Answer.__struct_fields__
    absent = [name for name in known if written.get(name) is None]
    unknown = [name for name, it in written.items() if name not in known and it is not None]
    for name in unknown[:_MOST_NAMES_COMPARED]:
        if meant := closest(name, absent, _TYPO_LIKENESS):
            return f"its answer misspells {quoted(meant)}"
    is_only_unknown = unknown and len(absent) == len(known)
    return f"its answer has none of {', '.join(known)}" if is_only_unknown else ""


def _given(struct: msgspec.Struct) -> dict[str, Any]:
    return {name: it for name, it in msgspec.structs.asdict(struct).items() if it is not None}
