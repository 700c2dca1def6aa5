"""The two ways to an MCP server, each made to tell what the SDK keeps to itself."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from nextspeaker.plan.plan import McpConnection

CONNECT_SECONDS = 60


class MisconfiguredError(LookupError):
    """Only a change to the graph or to the environment will help."""


@dataclass(slots=True)
class LastPost:
    status: int = 0  # 0 on stdio, and until the answer comes


_LAST_POST: ContextVar[LastPost] = ContextVar("last_post")


@contextmanager
def noting_posts() -> Iterator[LastPost]:
    """The SDK's errors have no HTTP status, but it sends each request in its caller's context."""
    token = _LAST_POST.set(post := LastPost())
    try:
        yield post
    finally:
        _LAST_POST.reset(token)


@asynccontextmanager
async def over_stdio(
    connection: McpConnection, folder: str, on_exit: Callable[[], None]
) -> AsyncIterator[Any]:
    """Messages are relayed, so that the end of the server's output is seen while it is idle."""
    server = mcp.StdioServerParameters(
        command=connection.command[0],
        args=list(connection.command[1:]),
        env={name: os.environ[name] for name in connection.pass_env if name in os.environ},
        cwd=folder or None,
    )
    sink, relayed = anyio.create_memory_object_stream[Any]()

    async def relay() -> None:
        with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in incoming:
                await sink.send(message)
        on_exit()

    with sink, relayed:
        async with stdio_client(server) as (incoming, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(relay)
            yield relayed, outgoing
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(connection: McpConnection) -> AsyncIterator[Any]:
    key = os.environ.get(connection.api_key_env, "").strip()
    if connection.api_key_env and not (key and key.isascii() and key.isprintable()):
        raise MisconfiguredError(f"{connection.api_key_env} holds no key")
    http = httpx2.AsyncClient(
        headers={"authorization": f"Bearer {key}"} if key else None,
        timeout=httpx2.Timeout(CONNECT_SECONDS, read=None),
        event_hooks={"request": [_note_request], "response": [_note_response]},
    )
    # By default, one request's network error would end every other call that is under way.
    transport = streamable_http_client(
        connection.url, http_client=http, keep_open_on_network_error=True
    )
    async with http, transport as streams:
        yield streams


async def _note_request(request: httpx2.Request) -> None:
    _note(request, 0)


async def _note_response(response: httpx2.Response) -> None:
    _note(response.request, response.status_code)


def _note(request: httpx2.Request, status: int) -> None:
    if request.method == "POST" and (post := _LAST_POST.get(None)):
        post.status = status
