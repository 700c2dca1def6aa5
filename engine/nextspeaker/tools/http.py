"""An HTTP endpoint as a tool."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.mending import mended
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.schemas import portable
from nextspeaker.base.text import quoted
from nextspeaker.base.url_templates import UrlTemplate
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.conversation.values import Attachment
from nextspeaker.plan.plan import ToolSource
from nextspeaker.remotes.directory import Remotes
from nextspeaker.remotes.failures import RemoteError, UnreachableError
from nextspeaker.remotes.keys import key_in
from nextspeaker.tools.tool import Tool, ToolError

if TYPE_CHECKING:
    from nextspeaker.remotes.http_client import Response

_WITH_BODY = ("POST", "PUT", "PATCH")
_SAFE_TO_REPEAT = ("GET", "PUT", "DELETE")
# Any other 5xx may be the fault of these very arguments, and then no wait would mend it.
_OUTAGES = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_FILE_TYPES = ("image/", "audio/", "video/", "application/pdf")
_MAY_HAVE_RUN = "the call may have taken effect"


class _Request(NamedTuple):
    path_and_query: str
    json: bytes | None


class HttpTool:
    def __init__(
        self, name: str, source: ToolSource, remotes: Remotes, limits: InputLimits
    ) -> None:
        """Raises RefusedError if its key is missing."""
        assert source.http
        assert source.parameters
        self._endpoint, self._parameters = source.http, source.parameters
        self._url = UrlTemplate(source.http.url)
        self._key = key_in(source.http.api_key_env)
        self._is_safe_to_repeat = source.http.method in _SAFE_TO_REPEAT
        self._remotes = remotes
        self._limits = limits
        self.tool = Tool(
            name=name,
            description=source.description,
            parameters=portable(source.parameters.schema),
            timeout=source.timeout,
            run=self._run,
            understand=self._understood,
        )

    def _understood(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Nobody is asked to approve a call that could not be sent."""
        values = self._checked(arguments)
        self._request_for(values)
        return values

    def _checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        values = mended(arguments, self._parameters.schema)
        if faults := self._parameters.faults_in(values):
            raise ToolError(f"the arguments do not fit: {faults}")
        # A schema takes 3.0 for an integer, but a path or a typed server does not.
        return {name: int(it) if _is_whole(it) else it for name, it in values.items()}

    def _request_for(self, values: dict[str, Any]) -> _Request:
        url, has_body = self._url, self._endpoint.method in _WITH_BODY
        rest = {name: it for name, it in values.items() if name not in url.placeholders}
        if fixed := next(filter(url.fixes, rest), None):
            raise ToolError(f"{quoted(fixed)} cannot be set")
        try:
            in_url = {name: value_as_text(values[name]) for name in url.placeholders}
            path_and_query = url.path_and_query(in_url, () if has_body else _as_query(rest))
            return _Request(path_and_query, msgspec.json.encode(rest) if has_body else None)
        except ValueError as error:
            raise ToolError(str(error)) from None

    async def _run(self, arguments: dict[str, Any], turn: Turn) -> Reply:
        request = await without_stalling(lambda: self._request_for(self._checked(arguments)))
        headers = self._remotes.headers_for(turn, self._key)
        who, retrier = f"tool {quoted(self.tool.name)}", self._remotes.retrier
        # A try or a wait that the timeout cut short would pass for a call that may have run.
        deadline = monotonic() + self.tool.timeout
        halfway = deadline - self.tool.timeout / 2
        send = partial(self._send, request, headers, deadline)
        return self._reply_in(await retrier.call(send, self._endpoint, who, until=halfway))

    async def _send(
        self, request: _Request, headers: dict[str, str], deadline: float
    ) -> "Response":
        """Raises RemoteError only where sending it again can do no harm."""
        client, limits = await self._remotes.http(), self._limits
        try:
            response = await client.send(
                self._endpoint.method,
                self._url.origin,
                request.path_and_query,
                headers=headers,
                json=request.json,
                most_bytes=max(limits.message_bytes, limits.attachment_bytes),
                patience=deadline - monotonic(),
            )
        except RemoteError as error:
            if isinstance(error, UnreachableError) or (error.outage and self._is_safe_to_repeat):
                raise
            raise ToolError(f"{error}; {_MAY_HAVE_RUN}") from None
        if response.status in _OUTAGES and self._is_safe_to_repeat:
            said = self._key.hidden_in(response.text)
            raise RemoteError(response.verdict, said, outage=True, retry_after=response.retry_after)
        return response

    def _reply_in(self, response: "Response") -> Reply:
        verdict, key = response.verdict, self._key
        if not response.is_success:
            has_broken = response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
            if has_broken and self._endpoint.method != "GET":
                verdict = f"{verdict} ({_MAY_HAVE_RUN})"
            said = key.hidden_in(response.text).strip()
            raise ToolError(f"{verdict}: {said}" if said else verdict)
        is_known_file = response.media_type.startswith(_FILE_TYPES)
        text = "" if is_known_file else response.text
        is_file = is_known_file or "\0" in text  # the type may be missing, but text has no NUL
        limit = "attachment_bytes" if is_file else "message_bytes"
        if len(response.body) > (most := getattr(self._limits, limit)):
            cause = f"the result is too large: input_limits.{limit} is {most:,}"
            raise ToolError(f"{verdict}, but {cause}")
        if is_file:
            media_type, data = key.hidden_within([response.media_type, response.body])
            return Reply(attachments=[Attachment(self.tool.name, media_type, data)])
        return Reply(key.hidden_in(text) or verdict)


def _is_whole(value: object) -> bool:
    return isinstance(value, float) and value.is_integer() and abs(value) <= 2**53


def _as_query(values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A list repeats its key, and a null is left out."""
    for name, value in values.items():
        items = value if isinstance(value, list) else [value]
        yield from ((name, value_as_text(it)) for it in items if it is not None)
