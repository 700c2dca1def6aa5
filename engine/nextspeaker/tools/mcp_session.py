"""One connection to an MCP server, from its opening until it can take no more calls."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Any

import mcp

from nextspeaker.base.background import cancel_all, wait_at_most
from nextspeaker.base.text import quoted
from nextspeaker.plan.plan import McpConnection
from nextspeaker.tools.mcp_transports import (
    CONNECT_SECONDS,
    MisconfiguredError,
    noting_posts,
    over_http,
    over_stdio,
)

_SUBSCRIBE_SECONDS = 5


class McpSession:
    def __init__(self, connection: McpConnection, folder: str) -> None:
        self._connection = connection
        self._folder = folder
        self._client: mcp.Client
        self._settled, self._retired, self._idle = (asyncio.Event() for _ in range(3))
        self._idle.set()
        self._requests = 0
        self._listener: asyncio.Task[None] | None = None
        self.listing: list[mcp.types.Tool] = []
        self.is_stale = False
        self.failure: Exception = ConnectionError("it was closed")
        self.failure_status = 0
        self.holder = asyncio.create_task(self._hold())

    @property
    def is_retired(self) -> bool:
        return self._retired.is_set()

    async def opened(self) -> bool:
        await self._settled.wait()
        return not self.is_retired

    def retire(self) -> None:
        """It closes once the calls that are under way have their answers."""
        self._retired.set()

    async def call(self, name: str, arguments: dict[str, Any], meta: Any) -> Any:
        with self._in_use():
            return await self._client.call_tool(name, arguments, meta=meta)

    async def read_listing(self) -> None:
        self.is_stale = False  # first, so that a change made during the reading is not missed
        try:
            with self._in_use():
                await self._subscribe()
                page = await self._client.list_tools()
                found = list(page.tools)
                while page.next_cursor:
                    page = await self._client.list_tools(cursor=page.next_cursor)
                    found += page.tools
        except BaseException:
            self.is_stale = True
            raise
        self.listing = found

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        self._requests += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._requests -= 1
            if not self._requests:
                self._idle.set()

    async def _hold(self) -> None:
        """The client must be entered and left by one task, which no conversation can promise."""
        try:
            with noting_posts() as post:
                async with asyncio.timeout(CONNECT_SECONDS) as limit, AsyncExitStack() as stack:
                    await self._open(stack)
                    limit.reschedule(None)
                    self._settled.set()
                    await self._retired.wait()
                    await self._idle.wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            self.failure, self.failure_status = error, post.status
        finally:
            self.retire()
            self._settled.set()
            if self._listener:
                await cancel_all(self._listener)

    async def _open(self, stack: AsyncExitStack) -> None:
        connection = self._connection
        client = mcp.Client(
            over_stdio(connection, self._folder, on_exit=self.retire)
            if connection.command
            else over_http(connection),
            message_handler=self._on_message,
            cache=None,
            # That check may send a request after the tool has run. Its failure would look like
            # the call's own, and the tool could be run again.
            validate_tool_results=False,
        )
        self._client = await stack.enter_async_context(client)
        await self.read_listing()
        if missing := set(connection.only) - {tool.name for tool in self.listing}:
            raise MisconfiguredError(f"it has no tool {quoted(min(missing))}")

    async def _on_message(self, message: object) -> None:
        if isinstance(message, mcp.types.ToolListChangedNotification):
            self.is_stale = True

    async def _subscribe(self) -> None:
        """Since the protocol of 2026-07-28, a server tells of changes only those who ask."""
        tools = self._client.server_capabilities.tools
        if tools and tools.list_changed and (self._listener is None or self._listener.done()):
            answered = asyncio.Event()
            self._listener = asyncio.create_task(self._listen(answered))
            await wait_at_most(_SUBSCRIBE_SECONDS, answered)

    async def _listen(self, answered: asyncio.Event) -> None:
        # An older server, or one that refuses, still has tools to call.
        with noting_posts(), suppress(Exception):
            async with self._client.listen(tools_list_changed=True) as changes:
                answered.set()
                with suppress(Exception):
                    async for _ in changes:
                        self.is_stale = True
                self.is_stale = True  # changes now go unheard, until the next reading subscribes
        answered.set()
