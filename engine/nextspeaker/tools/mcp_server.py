"""The tools of one MCP server, over one connection that is opened again if it breaks."""

import asyncio
import os
import re
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import httpx2
import mcp
import msgspec
from mcp.client.streamable_http import streamable_http_client

from nextspeaker.base.text import quoted
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.plan.plan import McpConnection
from nextspeaker.tools.functions import describe
from nextspeaker.tools.tool import Tool, ToolError, ToolsUnavailableError

IDEMPOTENCY_KEY = "nextspeaker/idempotency_key"  # in a call's `_meta`

_CONNECT_SECONDS = 60


class McpServer:
    def __init__(self, name: str, connection: McpConnection, timeout: float, folder: str) -> None:
        self._name = name
        self._connection = connection
        self._timeout = timeout
        self._folder = folder
        self._lock = asyncio.Lock()
        self._holder: asyncio.Task[None] | None = None
        self._client: mcp.Client | None = None
        self._tools: list[Tool] = []

    async def tools(self) -> list[Tool]:
        await self._connected()
        return self._tools

    async def close(self) -> None:
        self._client = None
        if holder := self._holder:
            holder.cancel()
            await asyncio.wait([holder])

    async def _connected(self) -> mcp.Client:
        async with self._lock:
            if self._client is None:
                await self.close()
                settled = asyncio.Event()
                self._holder = asyncio.create_task(self._hold(settled))
                await settled.wait()
            if self._client is None:
                message = f"the MCP server of tool {quoted(self._name)} failed: {self._failure}"
                raise ToolsUnavailableError(message, outage=bool(self._connection.url))
            return self._client

    async def _hold(self, settled: asyncio.Event) -> None:
        """The client must be entered and left by one task, which no conversation can promise."""
        self._failure = "it was closed"
        try:
            async with asyncio.timeout(_CONNECT_SECONDS) as limit, AsyncExitStack() as stack:
                client = await stack.enter_async_context(mcp.Client(await self._transport(stack)))
                self._tools = await self._list(client)
                self._client = client
                limit.reschedule(None)
                settled.set()
                await asyncio.Event().wait()
        except Exception as error:
            self._failure = describe(error)
        finally:
            self._client = None
            settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        connection = self._connection
        if connection.command:
            return mcp.StdioServerParameters(
                command=connection.command[0],
                args=list(connection.command[1:]),
                env={name: os.environ[name] for name in connection.pass_env if name in os.environ},
                cwd=self._folder or None,
            )
        key = os.environ.get(connection.api_key_env, "").strip()
        if connection.api_key_env and not (key and key.isascii() and key.isprintable()):
            raise LookupError(f"{connection.api_key_env} holds no key")
        http = httpx2.AsyncClient(
            headers={"authorization": f"Bearer {key}"} if key else None,
            timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None),
        )
        return streamable_http_client(
            connection.url, http_client=await stack.enter_async_context(http)
        )

    async def _list(self, client: mcp.Client) -> list[Tool]:
        page = await client.list_tools()
        found = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            found += page.tools
        if missing := set(self._connection.only) - {tool.name for tool in found}:
            raise LookupError(f"it has no tool {quoted(min(missing))}")
        return [
            Tool(
                name=re.sub(r"[^a-zA-Z0-9_-]", "_", tool.name)[:64],
                description=tool.description or "",
                parameters=tool.input_schema,
                timeout=self._timeout,
                run=partial(self._call, tool.name),
            )
            for tool in found
            if tool.name in self._connection.only or not self._connection.only
        ]

    async def _call(self, name: str, arguments: dict[str, Any], turn: Turn) -> Reply:
        client = await self._connected()
        meta: Any = {IDEMPOTENCY_KEY: turn.idempotency_key}
        try:
            result = await client.call_tool(name, arguments, meta=meta)
        except Exception as error:
            answered = isinstance(error, mcp.MCPError) and error.code != mcp.types.CONNECTION_CLOSED
            if not answered and self._client is client:
                self._client = None
            raise ToolError(describe(error)) from None
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = msgspec.json.encode(result.structured_content).decode()
        if result.is_error:
            raise ToolError(text)
        return Reply(text)


def _text_of(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return text if isinstance(text, str) else f"[{block.type} left out]"
