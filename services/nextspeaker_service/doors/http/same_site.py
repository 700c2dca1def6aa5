"""Keeping other sites' pages from driving the server through a visitor's browser."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextspeaker import PermissionDeniedError
from nextspeaker.api.hosting import quoted
from nextspeaker_service.doors.http.errors import error_response

CONTENT_POLICY = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"

_ON_EVERY_RESPONSE = {
    "content-security-policy": CONTENT_POLICY,
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class SameSite:
    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self._app = app
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _ON_EVERY_RESPONSE.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        await (error_response(refusal) if refusal else self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> PermissionDeniedError | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_ours(host):
            message = f"this server is not {quoted(host)}; add that name to server.hosts"
            return PermissionDeniedError(message, "HOST_NOT_ALLOWED")
        if origin is not None and origin not in (
            f"http://{host}",
            f"https://{host}",
            *self._origins,
        ):
            message = f"pages from {quoted(origin)} may not call; add it to server.origins"
            return PermissionDeniedError(message, "ORIGIN_NOT_ALLOWED")
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot claim an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
