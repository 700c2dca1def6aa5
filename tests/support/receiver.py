"""A receiver of webhooks, which checks each one with the standard's own package."""

import asyncio
import base64
from collections import defaultdict

from aiohttp import web
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"twenty-four bytes or more").decode()


class Receiver:
    """`answer` gives the status for a payload, and may wait. Only a 2xx puts it in `taken`."""

    def __init__(self):
        self.tried, self.taken, self.ids = [], [], []
        self.answer = self.accept
        self._port = 0

    @staticmethod
    async def accept(payload):
        return 204

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}/hook"

    def config(self, **keys):
        return {"url": self.url, "secret_env": "HOOK_SECRET", **keys}

    def by_conversation(self):
        """The changes that it has taken, in order."""
        changes = defaultdict(list)
        for payload in self.taken:
            changes[payload["data"]["conversation_id"]].append(payload["data"]["change"])
        return dict(changes)

    async def start(self):
        """On the port that it had before, if any."""
        (app := web.Application()).router.add_post("/hook", self._receive)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        self._port = self._runner.addresses[0][1]

    async def stop(self):
        await self._runner.cleanup()

    async def _receive(self, request):
        payload = Webhook(SECRET).verify(await request.read(), dict(request.headers))
        self.tried.append(payload)
        self.ids.append(request.headers["webhook-id"])
        if 200 <= (status := await self.answer(payload)) < 300:
            self.taken.append(payload)
        return web.Response(status=status, headers={"location": self.url})


def answering(status):
    async def answer(payload):
        return status

    return answer


async def never(payload):
    await asyncio.Event().wait()
