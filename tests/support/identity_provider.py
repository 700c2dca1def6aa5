"""An identity provider: a key set at a loopback URL, and keys that sign tokens."""

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from support.credentials import token


class Key:
    def __init__(self, key_id, algorithm="ES256", private=None):
        self.id, self.algorithm = key_id, algorithm
        self.private = private or ec.generate_private_key(ec.SECP256R1())

    def jwk(self, **members):
        writer = jwt.get_algorithm_by_name(self.algorithm)
        named = {"kid": self.id} if self.id else {}
        return writer.to_jwk(self.private.public_key(), as_dict=True) | named | members

    def token(self, headers=None, **claims):
        named = {"kid": self.id} if self.id else {}
        return token(self.private, self.algorithm, named | (headers or {}), **claims)


class Provider:
    """`answer` gives the response, and may wait. `fetched` has each request's path and query."""

    def __init__(self, *jwks):
        self.jwks, self.fetched = list(jwks), []
        self.answer = self.publish
        self._port, self._scheme = 0, "http"

    async def publish(self):
        return web.json_response({"keys": self.jwks})

    @property
    def url(self):
        return f"{self._scheme}://127.0.0.1:{self._port}/keys?app=a%2Fb"

    async def start(self, tls=None):
        """On the port that it had before, if any."""
        (app := web.Application()).router.add_get("/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=tls).start()
        self._port, self._scheme = self._runner.addresses[0][1], "https" if tls else "http"

    async def stop(self):
        await self._runner.cleanup()

    async def _serve(self, request):
        self.fetched.append((request.path, dict(request.query)))
        return await self.answer()
