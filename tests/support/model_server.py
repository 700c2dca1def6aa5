"""An OpenAI-compatible server on a loopback port, which says what a test tells it to."""

import asyncio
import base64
import json
import re
import zlib
from array import array
from collections import defaultdict, deque
from dataclasses import dataclass, field

from aiohttp import web

CUT = object()
DIMENSIONS = 256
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
        self._replies_of = defaultdict(deque)
        self.synonyms: dict[str, str] = {}  # a lower-case word, and the word that it embeds as
        self.embedded = []  # every text received, even in a request that was refused
        self.embedding_requests = []
        self.embedding_headers = []
        # Each takes a request's body, and may return a Refusal, a Gate, or an answer to send.
        self.embedding_quirks = []

    def will(self, *replies):
        """Each is text, a list of parts, or a Refusal."""
        self._replies.extend(replies)

    def will_as(self, speaker, *replies):
        """The same, for speakers whose requests come in any order."""
        self._replies_of[speaker].extend(replies)

    def prompts_of(self, speaker):
        return [self.prompt(n) for n, it in enumerate(self.requests) if _asker(it) == speaker]

    def prompt(self, index=-1):
        return "\n".join(message["content"] or "" for message in self.requests[index]["messages"])

    def vector_of(self, text):
        """Counts of hashed words, so texts are as close as the words that they share."""
        vector = [0.0] * DIMENSIONS
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[zlib.crc32(self.synonyms.get(word, word).encode()) % DIMENSIONS] += 1
        return vector

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/embeddings", self._embed)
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
            replies = self._replies_of[_asker(body)] or self._replies
            reply = replies.popleft() if replies else self.otherwise(body)
        if isinstance(reply, Refusal):
            return _refused(reply)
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

    async def _embed(self, request):
        body = await request.json()
        self.embedding_requests.append(body)
        self.embedding_headers.append(request.headers)
        self.embedded += body["input"]
        answer = next(filter(None, (quirk(body) for quirk in self.embedding_quirks)), None)
        if isinstance(answer, Refusal):
            return _refused(answer)
        if isinstance(answer, Gate):
            await answer.hold()
        elif isinstance(answer, web.Response):
            return answer
        elif answer is not None:
            return web.json_response(answer)
        vectors = [self.vector_of(text) for text in body["input"]]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(array("f", it)).decode() for it in vectors]
        data = [{"index": index, "embedding": it} for index, it in enumerate(vectors)]
        return web.json_response({"object": "list", "model": body["model"], "data": data})


def _asker(body):
    named = re.match(r"Your name is (.+)\.", str(body["messages"][0]["content"]))
    return named and named[1]


def _refused(refusal):
    error = {"message": refusal.body} if isinstance(refusal.body, str) else refusal.body
    return web.json_response({"error": error}, status=refusal.status, headers=refusal.headers)


def _encoded(part):
    if isinstance(part, bytes):
        return part
    data = chunk(content=part) if isinstance(part, str) else part
    return f"data: {json.dumps(data)}\n\n".encode()
