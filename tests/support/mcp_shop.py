"""An MCP server. With an argument it serves HTTP on the socket with that descriptor.

Files in its working directory steer it and tell what it did:

- `old`, if it is there, limits it to the protocol that has sessions, over HTTP.
- `refuse` holds a status with which to answer every request.
- `pid`, `session` and `payments` are written by it.
"""

import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.datastructures import Headers
from starlette.responses import Response

LONG_NAME = "report_" * 9 + "of_"


class Shop(MCPServer):
    async def list_tools(self):
        bare = types.Tool(name="bare", input_schema={"type": "object"})
        return [*await super().list_tools(), bare]


server = Shop("shop", log_level="ERROR")


@server.tool(name="stock.count")
def count(item: str, context: Context) -> str:
    """How many there are."""
    if item == "unicorn":
        raise ToolError("we do not sell those")
    key = context.request_context.meta["nextspeaker/idempotency_key"]
    return f"3 of {item}, key of {len(key)}, {os.environ.get('SHOP', 'no shop')}"


@server.tool()
def crash() -> str:
    os._exit(1)


@server.tool()
async def pay(then: str = "answer") -> str:
    with open("payments", "a") as payments:  # noqa: ASYNC230
        payments.write(f"{then}\n")
    if then == "crash":
        os._exit(1)
    if then == "hang":
        await anyio.sleep_forever()
    return "paid"


@server.tool()
async def swap(context: Context) -> str:
    """Takes `pay` away, and adds `refund`."""
    server.remove_tool("pay")
    server.add_tool(lambda: "refunded", name="refund")
    if Path("old").exists():
        await context.session.send_tool_list_changed()
    else:
        await context.notify_tools_changed()
    return "swapped"


@server.tool()
def answer(result: dict) -> types.CallToolResult:
    return types.CallToolResult.model_validate(result)


@server.tool()
def sizes(box: tuple[int, int], most: int = 2) -> list[int]:
    return list(box)[:most]


for ending in ("may", "june", "july"):
    server.add_tool(lambda ending=ending: ending, name=LONG_NAME + ending)


def steered(app):
    async def serve(scope, receive, send):
        headers = Headers(raw=scope.get("headers", []))
        if session := headers.get("mcp-session-id"):
            Path("session.new").write_text(session)
            Path("session.new").replace("session")
        if scope["type"] == "http" and Path("refuse").exists():
            await Response(status_code=int(Path("refuse").read_text()))(scope, receive, send)
        elif Path("old").exists() and headers.get("mcp-protocol-version", "") >= "2026":
            await Response(status_code=400)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve


Path("pid").write_text(str(os.getpid()))
if len(sys.argv) > 1:
    config = uvicorn.Config(steered(server.streamable_http_app()), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
