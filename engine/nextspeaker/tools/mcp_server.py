"""The tools of one MCP server, over a session that is replaced when it is lost."""

import asyncio
from functools import partial
from http import HTTPStatus
from typing import Any

import mcp
from mcp.shared.exceptions import SessionNotFoundError

from nextspeaker.base.background import cancel_all
from nextspeaker.base.mending import mended
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.schemas import portable
from nextspeaker.base.text import quoted
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.plan.plan import McpConnection
from nextspeaker.tools.functions import describe
from nextspeaker.tools.mcp_results import files_in, text_of
from nextspeaker.tools.mcp_session import McpSession
from nextspeaker.tools.mcp_transports import CONNECT_SECONDS, MisconfiguredError, noting_posts
from nextspeaker.tools.tool import Tool, ToolError, ToolsUnavailableError

IDEMPOTENCY_KEY = "nextspeaker/idempotency_key"  # in a call's `_meta`

_PASSING_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_KEY_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class McpServer:
    def __init__(self, name: str, connection: McpConnection, timeout: float, folder: str) -> None:
        self._name = name
        self._connection = connection
        self._timeout = timeout
        self._folder = folder
        self._session: McpSession | None = None
        self._holders: set[asyncio.Task[None]] = set()
        self._reading = asyncio.Lock()
        self._listing: list[mcp.types.Tool] = []
        self._tools: list[Tool] = []

    async def tools(self) -> list[Tool]:
        """Under the server's own names, which a model server may not accept."""
        session = await self._open_session()
        async with self._reading:
            if session.is_stale and not session.is_retired:
                try:
                    async with asyncio.timeout(CONNECT_SECONDS):
                        await session.read_listing()
                except Exception:  # a new session either mends this or says what is wrong
                    session.retire()
        if (listing := (await self._open_session()).listing) is not self._listing:
            only = self._connection.only
            self._tools = [self._tool(it) for it in listing if it.name in only or not only]
            self._listing = listing
        return self._tools

    async def close(self) -> None:
        await cancel_all(*self._holders)

    async def _open_session(self) -> McpSession:
        if self._session is None or self._session.is_retired:
            self._session = McpSession(self._connection, self._folder)
            self._holders.add(self._session.holder)
            self._session.holder.add_done_callback(self._holders.discard)
        session = self._session
        if not await session.opened():
            await asyncio.wait([session.holder])  # which knows the cause only when it has ended
            raise self._unavailable(session.failure, session.failure_status)
        return session

    def _tool(self, listed: mcp.types.Tool) -> Tool:
        return Tool(
            name=listed.name,
            description=listed.description or "",
            parameters=portable(listed.input_schema),
            timeout=self._timeout,
            run=partial(self._run, listed),
            understand=partial(mended, schema=listed.input_schema),
        )

    async def _run(self, tool: mcp.types.Tool, arguments: dict[str, Any], turn: Turn) -> Reply:
        arguments = await without_stalling(mended, arguments, tool.input_schema)
        call = partial(self._call, tool.name, arguments, turn)
        try:
            try:
                result = await call()
            except SessionNotFoundError:
                # Only this failure proves that the tool has not run, so no other is tried again.
                result = await call()
        except SessionNotFoundError as error:
            raise ToolError(describe(error)) from None
        if result.is_error:
            raise ToolError(text_of(result))
        return Reply(text_of(result), attachments=files_in(result))

    async def _call(self, name: str, arguments: dict[str, Any], turn: Turn) -> Any:
        session = await self._open_session()
        try:
            with noting_posts() as post:
                return await session.call(name, arguments, {IDEMPOTENCY_KEY: turn.idempotency_key})
        except SessionNotFoundError:
            session.retire()
            raise
        except Exception as error:
            if post.status == HTTPStatus.UNAUTHORIZED:
                session.retire()  # the next one reads the key again
                raise self._unavailable(error, post.status) from None
            if not isinstance(error, mcp.MCPError) or error.code == mcp.types.CONNECTION_CLOSED:
                session.retire()
                raise ToolError(f"{describe(error)}; the call may have taken effect") from None
            if post.status == HTTPStatus.BAD_REQUEST:  # as some servers say "no such session"
                session.retire()
            raise ToolError(_cause(error, post.status)) from None

    def _unavailable(self, error: Exception, status: int) -> ToolsUnavailableError:
        cause = _cause(error, status)
        if status in _KEY_REFUSALS:
            variable = self._connection.api_key_env
            advice = f"check the key in {variable}" if variable else "set mcp.api_key_env"
            cause = f"it refused access (HTTP {status}); {advice}"
        is_refusal = 400 <= status < 500 and status not in _PASSING_REFUSALS
        needs_a_person = isinstance(error, MisconfiguredError) or (
            is_refusal and not isinstance(error, SessionNotFoundError)
        )
        return ToolsUnavailableError(
            f"the MCP server of tool {quoted(self._name)} failed: {cause}",
            outage=bool(self._connection.url) and not needs_a_person,
        )


def _cause(error: Exception, status: int) -> str:
    return f"{describe(error)} (HTTP {status})" if status >= 400 else describe(error)
