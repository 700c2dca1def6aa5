"""The HTTP side of a chat completion: sending the request, and reading the bytes that come back.

The openai package gives the address and the headers. Its own way of calling costs more than the
rest of a turn, and cannot retry a stream that is cut.
"""

import asyncio
import ssl
import urllib.request
from functools import partial
from http import HTTPStatus
from typing import Any

import aiohttp
import httpx2
import openai
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from nextspeaker.authoring.config.schema import ProviderConfig
from nextspeaker.base.beat import until_next_beat
from nextspeaker.providers.failures import LONGEST_REFUSAL, refusal_of

_IDLE_SECONDS = 15


class _Protocol(ResponseHandler):
    """aiohttp resumes its parser after every token, paused or not, at a tenth of a turn's CPU."""

    _is_paused = False

    def pause_reading(self) -> None:
        self._is_paused = True
        super().pause_reading()

    def resume_reading(self, *args: Any, **options: Any) -> None:
        if self._is_paused:
            self._is_paused = False
            super().resume_reading(*args, **options)


class _Connector(aiohttp.TCPConnector):
    def __init__(self, trusted: ssl.SSLContext) -> None:
        super().__init__(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=trusted)
        protocol: type[ResponseHandler] = _Protocol
        self._factory = partial(protocol, loop=asyncio.get_running_loop())


class Connection:
    def __init__(
        self, config: ProviderConfig, base_url: str, api_key: str, *, is_default: bool
    ) -> None:
        trusted = httpx2.create_ssl_context()  # as the package would, for the embeddings too
        client = openai.OpenAI(
            base_url=base_url,
            api_key=api_key or "none",  # local servers need no key, but the client insists
            http_client=httpx2.Client(verify=trusted, trust_env=False),
        )
        with client:
            base, headers = client.base_url, _headers(client, is_default=is_default)
        if base.userinfo:
            headers["authorization"] = aiohttp.encode_basic_auth(base.username, base.password)
        url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions", userinfo=b"")
        self._url = URL(str(url), encoded=True)
        self._session = aiohttp.ClientSession(
            connector=_Connector(trusted),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=dict(headers),
            skip_auto_headers=["accept-encoding"],  # a compressor may hold tokens back
            proxy=_proxy_for(self._url),
            timeout=aiohttp.ClientTimeout(
                sock_connect=config.connect_timeout, sock_read=config.read_timeout
            ),
        )
        self._resting: list[asyncio.Transport] = []

    async def close(self) -> None:
        await self._session.close()

    async def send(self, content: bytes) -> aiohttp.ClientResponse:
        """Raises ModelCallError for a refusal."""
        response = await self._session.post(self._url, data=content, allow_redirects=False)
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return response
        async with response:
            said = b""
            while len(said) <= LONGEST_REFUSAL and (data := await response.content.readany()):
                said += data
        raise refusal_of(response.status, response.reason or "", response.headers, said)

    def rest_until_beat(self, response: aiohttp.ClientResponse) -> None:
        """Leave its socket unread until then, so that the tokens in between cost no wake-up."""
        transport = response.connection and response.connection.transport
        if transport and transport.is_reading():
            if not self._resting:
                loop = asyncio.get_running_loop()
                loop.call_later(until_next_beat(loop), self._read_again)
            transport.pause_reading()
            self._resting.append(transport)

    def _read_again(self) -> None:
        resting, self._resting = self._resting, []
        for transport in resting:
            if not transport.is_closing():
                transport.resume_reading()


def _headers(client: openai.OpenAI, *, is_default: bool) -> httpx2.Headers:
    """The package adds some from OPENAI_* variables, which are no other server's business."""
    headers = httpx2.Headers({"authorization": f"Bearer {client.api_key}"})
    headers.update({"content-type": "application/json", "user-agent": client.user_agent})
    if is_default:
        headers.update({k: v for k, v in client.default_headers.items() if isinstance(v, str)})
    return headers


def _proxy_for(url: URL) -> str | None:
    """From HTTPS_PROXY and its like. aiohttp would look them up for each call, on a thread."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(f"{url.raw_host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
