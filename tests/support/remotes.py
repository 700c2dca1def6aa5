"""A user's services on loopback ports, over HTTP and gRPC, which answer as a test tells them to."""

import inspect
import json
from collections import deque
from typing import NamedTuple

import grpc
from aiohttp import web

from nextspeaker_protos.v1 import speakers_pb2
from support.model_server import CUT, Gate

QUICKLY = {"retries": 2, "retry_delay": "1ms"}


class Received(NamedTuple):
    headers: object
    body: object
    peer: object
    method: str = ""
    target: str = ""  # the path and the query, as they were sent


class _Service:
    def __init__(self):
        self.received = []
        self.port = 0
        self._answers = deque()

    def will(self, *answers):
        """The last one repeats."""
        self._answers = deque(answers)

    def _next_answer(self):
        return self._answers.popleft() if len(self._answers) > 1 else self._answers[0]

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()


def status(code, text="", **headers):
    return lambda _: web.Response(status=code, text=text or None, headers=headers)


class HttpService(_Service):
    """An answer is JSON, None for 204, CUT, or a function from the request to a response."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def speaker(self, **keys):
        return {"kind": "remote", "url": f"{self.url}/turn", **QUICKLY, **keys}

    def says(self, text, **fields):
        return {"text": text, **fields}

    async def start(self):
        """On the same port, if it has run before."""
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:(?s:.*)}", self._answer)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=512).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        await self._runner.cleanup()

    async def _answer(self, request):
        body = json.loads(await request.read() or "null")
        peer = request.transport.get_extra_info("peername")
        self.received.append(
            Received(request.headers, body, peer, request.method, request.raw_path)
        )
        answer = self._next_answer()
        if answer is CUT:
            request.transport.close()
        elif callable(answer):
            response = answer(request)
            return await response if inspect.iscoroutine(response) else response
        elif answer is not None:
            return web.json_response(answer)
        return web.Response(status=204)


class GrpcService(_Service):
    """An answer is a list of parts: a delta, a reply's fields, bytes, a Gate, or (code, words)."""

    def __init__(self, credentials=None):
        super().__init__()
        self._credentials = credentials

    def speaker(self, **keys):
        return {"kind": "remote", "grpc": f"127.0.0.1:{self.port}", **QUICKLY, **keys}

    def says(self, text, **fields):
        return [{"text": text, **fields}]

    async def start(self):
        handler = grpc.unary_stream_rpc_method_handler(
            self._answer, speakers_pb2.TakeTurnRequest.FromString
        )
        service = speakers_pb2.DESCRIPTOR.services_by_name["SpeakerService"]
        handlers = {service.methods[0].name: handler}
        self._server = server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )
        address = f"127.0.0.1:{self.port}"
        self.port = (
            server.add_secure_port(address, self._credentials)
            if self._credentials
            else server.add_insecure_port(address)
        )
        await server.start()

    async def stop(self):
        await self._server.stop(None)

    async def _answer(self, request, context):
        self.received.append(Received(dict(context.invocation_metadata()), request, context.peer()))
        for part in self._next_answer() or ():
            if isinstance(part, Gate):
                await part.hold()
            elif isinstance(part, tuple):
                await context.abort(*part)
            elif isinstance(part, bytes):
                yield part
            else:
                field = "delta" if isinstance(part, str) else "reply"
                yield speakers_pb2.TakeTurnResponse(**{field: part}).SerializeToString()
