"""One HTTP request, with an answer of bounded size or a stream."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp
from aiohttp.http_exceptions import ContentEncodingError
from yarl import URL

from nextspeaker.base.retry_after import retry_after
from nextspeaker.remotes.failures import RemoteError, UnreachableError

_CONNECT_SECONDS = 10
# Node and uvicorn close an idle connection after 5 s, and a request that crosses that is lost.
_IDLE_SECONDS = 4
_ERROR_BYTES = 65_536
_JSON = {"Content-Type": "application/json"}


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    media_type: str
    charset: str
    body: bytes
    is_whole: bool  # if not, there was more than was asked for, and `body` is its start
    retry_after: float

    @property
    def is_success(self) -> bool:
        return self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def verdict(self) -> str:
        is_redirect = HTTPStatus.MULTIPLE_CHOICES <= self.status < HTTPStatus.BAD_REQUEST
        return f"HTTP {self.status}" + " (redirects are not followed)" * is_redirect

    @property
    def text(self) -> str:
        try:
            return self.body.decode(self.charset, errors="replace")
        except (LookupError, ValueError):
            return self.body.decode(errors="replace")


class HttpClient:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            # With a cap, one slow remote could take every connection.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # conversations and tenants share this session
            headers={"User-Agent": "nextspeaker"},
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self,
        method: str,
        origin: str,
        escaped_path: str,
        *,
        headers: Mapping[str, str],
        json: bytes | None,
        most_bytes: int,
        patience: float,
    ) -> Response:
        """Raises RemoteError if no response came."""
        async with self.open(
            method, origin, escaped_path, headers=headers, json=json, patience=patience
        ) as response:
            return await read(response, most_bytes)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        origin: str,
        escaped_path: str,
        *,
        headers: Mapping[str, str],
        json: bytes | None,
        patience: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response whose body is still to be read. A fault of the connection is a RemoteError.

        The caller keeps the time. Connecting gets only part of its `patience`, so that a host
        which never answers is known for an outage, and is not taken for a slow remote.
        """
        try:
            async with self._session.request(
                method,
                URL(f"{URL(origin)}{escaped_path}", encoded=True),  # or yarl would unescape parts
                headers=headers if json is None else {**headers, **_JSON},
                data=json,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=min(_CONNECT_SECONDS, patience / 2)),
            ) as response:
                yield response
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _failure(error) from None


async def read(response: aiohttp.ClientResponse, most_bytes: int) -> Response:
    """aiohttp inflates a compressed body only as fast as it is read, so this bounds that too."""
    is_success = response.status < HTTPStatus.MULTIPLE_CHOICES
    body, room = bytearray(), most_bytes if is_success else _ERROR_BYTES
    while len(body) <= room and (piece := await response.content.readany()):
        body += piece
    return Response(
        status=response.status,
        media_type=response.content_type,
        charset=response.charset or "utf-8",
        body=bytes(body),
        is_whole=len(body) <= room,
        retry_after=0 if is_success else retry_after(response.headers),
    )


def _failure(error: Exception) -> RemoteError:
    """aiohttp's own messages quote the URL and what was received, so none is passed on."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            why = error.certificate_error
            detail = why.verify_message if isinstance(why, ssl.SSLCertVerificationError) else ""
            return UnreachableError(f"its certificate is not trusted ({detail})")
        case aiohttp.ClientConnectorError():
            is_refused = isinstance(error.os_error, ConnectionRefusedError)
            why_not = "connection refused" if is_refused else error.os_error.strerror
            return UnreachableError(f"{error.host}:{error.port}: {why_not or 'it hung up'}")
        case aiohttp.ConnectionTimeoutError():
            return UnreachableError("it timed out")
        case ValueError():
            return RemoteError("its URL cannot be used")
        case aiohttp.ClientResponseError():
            return RemoteError("its answer is not valid HTTP")
        case aiohttp.ClientPayloadError() if isinstance(error.__cause__, ContentEncodingError):
            return RemoteError("its answer is not compressed in the way that it says")
    return RemoteError(f"the connection broke ({type(error).__name__})", outage=True)
