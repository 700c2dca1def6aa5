"""A2A agents on loopback ports: the SDK's own server, and one that sends whatever a test says."""

import asyncio
import json
import socket
from collections import deque
from contextlib import nullcontext

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, CancelTaskRequest, Message, Part, Role, TaskState
from aiohttp import web
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette

from support.conversations import graph_of, human, until
from support.model_server import CUT, Gate
from support.remotes import QUICKLY, HttpService


def chat_with(agent, **keys):
    """A person, "me", and the agent, "r", take turns."""
    speakers = {"me": human(), "r": agent.speaker(**keys)}
    return graph_of(speakers, transitions={"me": "r", "r": "me"})


async def until_working(engine):
    async for event in engine.watch("c", follow=True):
        if event.remote_task_changed and event.remote_task_changed.stage == "working":
            return


def card_for(url, streams=True, **fields):
    return {
        "name": "Travel",
        "description": "Books trips",
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": streams},
        "defaultInputModes": ["text/plain", "image/*"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "book", "name": "Book", "description": "Books", "tags": ["travel"]}],
        **fields,
    }


def _parts(given):
    return [Part(text=it) if isinstance(it, str) else ParseDict(it, Part()) for it in given]


def artifact(*parts, **options):
    return lambda task: task.add_artifact(_parts(parts), **options)


def becomes(state, *parts):
    def step(task):
        message = task.new_agent_message(_parts(parts)) if parts else None
        return task.update_status(TaskState.Value(f"TASK_STATE_{state}"), message)

    return step


def asks(*parts):
    return becomes("INPUT_REQUIRED", *parts)


def done(*parts):
    return becomes("COMPLETED", *parts)


class SdkAgent(AgentExecutor):
    """An answer is text for a bare message, or the steps of a task, among which may be a Gate."""

    def __init__(self, streams=True):
        self.streams = streams
        self.port = 0
        self.received = []
        self.headers = []
        self.tasks = InMemoryTaskStore()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def texts(self):
        return [it.parts[0].text for it in self.received]

    def speaker(self, **keys):
        return {"kind": "remote", "a2a": self.url, **QUICKLY, **keys}

    def will(self, *answers):
        """The last one repeats."""
        self._answers = deque(answers)

    async def execute(self, context, event_queue):
        self.received.append(context.message)
        self.headers.append(context.call_context.state["headers"])
        answer = self._answers.popleft() if len(self._answers) > 1 else self._answers[0]
        if isinstance(answer, str):
            ids = {"message_id": f"m{len(self.received)}", "context_id": context.context_id}
            said = Message(role=Role.ROLE_AGENT, parts=_parts([answer]), **ids)
            await event_queue.enqueue_event(said)
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        for step in answer:
            await (step.hold() if isinstance(step, Gate) else step(task))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def cancel_task(self, task_id):
        await self._handler.on_cancel_task(CancelTaskRequest(id=task_id), ServerCallContext())

    async def start(self):
        """On the same port, if it has run before."""
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        card = ParseDict(card_for(f"{self.url}/rpc", self.streams), AgentCard())
        self._handler = DefaultRequestHandler(self, self.tasks, card)
        routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(self._handler, "/rpc")]
        config = uvicorn.Config(
            Starlette(routes=routes), log_config=None, lifespan="off", timeout_graceful_shutdown=0
        )
        self._server = uvicorn.Server(config)
        self._server.capture_signals = nullcontext
        self._serving = asyncio.create_task(self._server.serve([listener]))
        await until(lambda: self._server.started)

    def cut_connections(self):
        for connection in list(self._server.server_state.connections):
            connection.transport.abort()

    async def stop(self):
        self.cut_connections()
        self._server.should_exit = True
        await self._serving
        await self._handler.aclose()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()


def task(state, text="", artifacts=(), **fields):
    """As JSON. `artifacts` has their texts, by id."""
    status = {"state": f"TASK_STATE_{state}"}
    if text:
        status["message"] = {"messageId": text, "role": "ROLE_AGENT", "parts": [{"text": text}]}
    listed = [{"artifactId": id, "parts": [{"text": it}]} for id, it in dict(artifacts).items()]
    return {"id": "t", "contextId": "x", "status": status, "artifacts": listed, **fields}


def status_update(state, text=""):
    status = task(state, text)["status"]
    return {"statusUpdate": {"taskId": "t", "contextId": "x", "status": status}}


def chunk(id, text, append=True):
    piece = {"artifactId": id, "parts": [{"text": text}]}
    return {"artifactUpdate": {"taskId": "t", "artifact": piece, "append": append}}


def result(value):
    return {"jsonrpc": "2.0", "id": 1, "result": value}


def error(code, message="No."):
    return {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}}


def stream(*results):
    """Each is a result, bytes, or CUT."""

    async def answer(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for it in results:
            if it is CUT:
                request.transport.close()
            elif isinstance(it, Gate):
                await it.hold()
            else:
                event = f": ping\r\n\r\ndata: {json.dumps(result(it), default=str)}\r\n\r\n"
                await response.write(it if isinstance(it, bytes) else event.encode())
        return response

    return answer


class RawAgent(HttpService):
    """It gives `card` to each GET, and its answers to the POSTs."""

    card = None

    def speaker(self, **keys):
        return {"kind": "remote", "a2a": self.url, **QUICKLY, **keys}

    @property
    def calls(self):
        return [it.body["method"] for it in self.received if it.body]

    @property
    def messages(self):
        sent = (it.body["params"] for it in self.received if it.body)
        return [it["message"] for it in sent if "message" in it]

    def _next_answer(self):
        if self.received[-1].method == "GET":
            return self.card or card_for(f"{self.url}/rpc")
        return super()._next_answer()
