"""An OpenAI-compatible server on a loopback port, which says what a test tells it to."""

import asyncio
import json
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

CUT = object()
USAGE = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}


class Gate:
    """Holds a stream at one point until the test opens it."""

    def __init__(self):
        self.reached, self.abandoned, self._opened = (asyncio.Event() for _ in range(3))

    def open(self):
        self._opened.set()

    async def hold(self):
        self.reached.set()
        try:
            await self._opened.wait()
        except asyncio.CancelledError:
            self.abandoned.set()
            raise


@dataclass
class Refusal:
    status: int
    body: object = "refused"
    headers: dict = field(default_factory=dict)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def says(*parts, finish="stop"):
    """A whole reply. A part is text, a chunk, raw bytes, a Gate or CUT."""
    return [*parts, chunk(finish), USAGE, b"data: [DONE]\n\n"]


def calls(*tools, text=""):
    """A reply that calls tools, each given as (name, arguments)."""
    parts = [
        {"index": n, "id": f"call_{n}", "function": {"name": name, "arguments": json.dumps(given)}}
        for n, (name, given) in enumerate(tools)
    ]
    return says(text, *(chunk(tool_calls=[part]) for part in parts), finish="tool_calls")


class ModelServer:
    def __init__(self):
        self.requests = []
        self.headers = []
        self.quirks = []  # each takes a request's body, and may return a Refusal
        self.otherwise = lambda body: Refusal(404, "the test expected no more calls")
        self._replies = deque()

    def will(self, *replies):
        """Each is text, a list of parts, or a Refusal."""
        self._replies.extend(replies)

    def prompt(self, index=-1):
        return "\n".join(message["content"] or "" for message in self.requests[index]["messages"])

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._complete)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _complete(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(request.headers)
        reply = next(filter(None, (quirk(body) for quirk in self.quirks)), None)
        if reply is None:
            reply = self._replies.popleft() if self._replies else self.otherwise(body)
        if isinstance(reply, Refusal):
            error = {"message": reply.body} if isinstance(reply.body, str) else reply.body
            return web.json_response({"error": error}, status=reply.status, headers=reply.headers)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for part in says(reply) if isinstance(reply, str) else reply:
            if part is CUT:
                request.transport.close()
                break
            if isinstance(part, Gate):
                await part.hold()
            else:
                await response.write(_encoded(part))
        return response


def _encoded(part):
    if isinstance(part, bytes):
        return part
    data = chunk(content=part) if isinstance(part, str) else part
    return f"data: {json.dumps(data)}\n\n".encode()
