"""From the names in a speaker's `tools` to things that can be called."""

import asyncio
import importlib
import importlib.util
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from nextspeaker.authoring.graph import Graph
from nextspeaker.authoring.spec import McpSpec, ToolSpec
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.errors import RefusedError
from nextspeaker.tools.functions import Functions
from nextspeaker.tools.python import python_tool
from nextspeaker.tools.tool import Tool

if TYPE_CHECKING:
    from nextspeaker.tools.mcp_server import McpServer


class Toolbox:
    def __init__(self, offered: Mapping[str, ToolSpec], functions: Functions) -> None:
        self.offered = offered
        self._functions = functions
        self._python: WeakKeyDictionary[Graph, dict[str, Tool]] = WeakKeyDictionary()
        self._servers: dict[tuple[McpSpec, float, str], McpServer] = {}

    def check(self, graph: Graph) -> None:
        """Refuse tools that could never be called. No server is started."""
        for name in graph.spec.tools:
            spec, folder = self._resolved(graph, name)
            if spec.call:
                self._python_tool(graph, name, spec, folder)
            elif importlib.util.find_spec("mcp") is None:
                message = f"tool {quoted(name)} is an MCP server; install the `mcp` extra"
                raise RefusedError(message, "MISSING_EXTRA", extra="mcp")

    async def tools_of(self, graph: Graph, speaker: str) -> dict[str, Tool]:
        """Where two share a name, the later one is led by the name of its entry."""
        tools: dict[str, Tool] = {}
        for entry in dict.fromkeys(graph.spec.speakers[speaker].tools):
            for tool in await self._of_entry(graph, entry):
                name = f"{entry}_{tool.name}"[:64] if tool.name in tools else tool.name
                tools.setdefault(name, replace(tool, name=name))
        return tools

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    def _resolved(self, graph: Graph, name: str) -> tuple[ToolSpec, str]:
        spec = graph.spec.tools[name]
        if spec.mcp or ":" in spec.call:
            return spec, graph.folder
        if spec.call not in self.offered:
            advice = suggest(spec.call, self.offered) if self.offered else 'write "module:function"'
            message = f"the config offers no tool {quoted(spec.call)}; {advice}"
            raise RefusedError(message, "UNKNOWN_TOOL", tool=spec.call)
        return self.offered[spec.call], self._functions.config_folder

    def _python_tool(self, graph: Graph, name: str, spec: ToolSpec, folder: str) -> Tool:
        known = self._python.setdefault(graph, {})
        if name not in known:
            function = graph.functions.get(spec.call) or self._functions.load(spec.call, folder)
            known[name] = python_tool(name, spec, function)
        return known[name]

    async def _of_entry(self, graph: Graph, name: str) -> list[Tool]:
        spec, folder = self._resolved(graph, name)
        if spec.mcp is None:
            return [self._python_tool(graph, name, spec, folder)]
        if (key := (spec.mcp, spec.timeout, folder)) not in self._servers:
            module = await asyncio.to_thread(
                importlib.import_module, "nextspeaker.tools.mcp_server"
            )
            self._servers.setdefault(key, module.McpServer(name, *key))
        return await self._servers[key].tools()
