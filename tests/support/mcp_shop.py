"""An MCP server. With an argument it serves HTTP on the socket with that descriptor."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop", log_level="ERROR")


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


if len(sys.argv) > 1:
    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
