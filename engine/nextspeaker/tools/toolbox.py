"""From the names in a speaker's `tools` to things that can be called."""

import asyncio
import importlib
import importlib.util
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from nextspeaker.authoring.approvals import overlap
from nextspeaker.authoring.compiled import Bindings
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Approve, McpConnection, Plan, ToolSource
from nextspeaker.remotes.directory import Remotes
from nextspeaker.remotes.keys import key_in
from nextspeaker.tools.functions import Functions, refuse_if_lost
from nextspeaker.tools.names import ToolNames
from nextspeaker.tools.python import python_tool
from nextspeaker.tools.tool import Tool

if TYPE_CHECKING:
    from nextspeaker.tools.mcp_server import McpServer

_Entries = tuple[tuple[str, ToolSource], ...]


class ToolEntry(NamedTuple):
    """A name in a graph's `tools`, with what the config adds to it."""

    name: str
    source: ToolSource
    folder: str
    approvals: tuple[Approve, ...]


class Toolbox:
    def __init__(
        self,
        offered: Mapping[str, ToolSource],
        functions: Functions,
        remotes: Remotes,
        limits: InputLimits,
    ) -> None:
        self.offered = offered
        self._functions = functions
        self._remotes = remotes
        self._limits = limits
        self._python: WeakKeyDictionary[Bindings, dict[tuple[str, ToolSource], Tool]] = (
            WeakKeyDictionary()
        )
        self._names: WeakKeyDictionary[Bindings, dict[_Entries, ToolNames]] = WeakKeyDictionary()
        self._servers: dict[tuple[McpConnection, float, str], McpServer] = {}

    def check(self, plan: Plan, bindings: Bindings) -> None:
        """Refuse tools that could never be called. No server is started."""
        resolved = {name: self._resolved(plan, bindings, name) for name in plan.tools}
        approvals = {name: _approvals(plan, name, it) for name, (it, _) in resolved.items()}
        guarded = [it for name, (it, _) in resolved.items() if approvals[name] and not it.mcp]
        for name, (source, folder) in resolved.items():
            # Only the config shows that two of the names that it offers mean one tool.
            if not approvals[name] and any(overlap(source, it) for it in guarded):
                message = f"tool {quoted(name)} is another again, without its approval"
                raise RefusedError(message, "UNAPPROVED_TOOL", tool=name)
            if source.call:
                self._python_tool(bindings, name, source, folder)
            elif source.http:
                key_in(source.http.api_key_env)
            elif importlib.util.find_spec("mcp") is None:
                message = f"tool {quoted(name)} is an MCP server; install the `mcp` extra"
                raise RefusedError(message, "MISSING_EXTRA", extra="mcp")

    async def tools_of(self, plan: Plan, bindings: Bindings, speaker: str) -> dict[str, Tool]:
        return await self.tools_named(plan, bindings, plan.speakers[speaker].tools)

    async def tools_named(
        self, plan: Plan, bindings: Bindings, listed: Iterable[str]
    ) -> dict[str, Tool]:
        if not (entries := tuple(dict.fromkeys(listed))):
            return {}
        sources = tuple((entry, plan.tools[entry]) for entry in entries)
        names = self._names.setdefault(bindings, {}).setdefault(sources, ToolNames())
        tools: dict[str, Tool] = {}
        for entry in (self.entry(plan, bindings, it) for it in entries):
            for tool in await self.tools_in(entry, bindings):
                name = names.name_for(entry.name, tool.name)
                tools[name] = replace(tool, name=name, approvals=entry.approvals)
        return tools

    def entry(self, plan: Plan, bindings: Bindings, name: str) -> ToolEntry:
        source, folder = self._resolved(plan, bindings, name)
        return ToolEntry(name, source, folder, _approvals(plan, name, source))

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    def _resolved(self, plan: Plan, bindings: Bindings, name: str) -> tuple[ToolSource, str]:
        source = plan.tools[name]
        if source.mcp or source.http or ":" in source.call:
            return source, bindings.folder
        if source.call not in self.offered:
            advice = (
                suggest(source.call, self.offered) if self.offered else 'write "module:function"'
            )
            message = f"the config offers no tool {quoted(source.call)}; {advice}"
            raise RefusedError(message, "UNKNOWN_TOOL", tool=source.call)
        return self.offered[source.call], self._functions.config_folder

    def _python_tool(self, bindings: Bindings, name: str, source: ToolSource, folder: str) -> Tool:
        known = self._python.setdefault(bindings, {})
        if (name, source) not in known:
            refuse_if_lost(bindings, source.call)
            given = bindings.functions.get(source.call)
            function = given or self._functions.load(source.call, folder)
            threads = self._functions.threads
            known[name, source] = python_tool(name, source, function, self._limits, threads)
        return known[name, source]

    async def tools_in(self, entry: ToolEntry, bindings: Bindings) -> list[Tool]:
        name, source, folder, _ = entry
        if source.http:
            from nextspeaker.tools.http import HttpTool  # most graphs have none

            return [HttpTool(name, source, self._remotes, self._limits).tool]
        if source.mcp is None:
            return [self._python_tool(bindings, name, source, folder)]
        if (key := (source.mcp, source.timeout, folder)) not in self._servers:
            module = await asyncio.to_thread(
                importlib.import_module, "nextspeaker.tools.mcp_server"
            )
            self._servers.setdefault(key, module.McpServer(name, *key))
        return await self._servers[key].tools()


def _approvals(plan: Plan, name: str, resolved: ToolSource) -> tuple[Approve, ...]:
    """A graph may add to the `approve` of a tool that the config offers, and never take it away."""
    approvals = dict.fromkeys(filter(None, (resolved.approve, plan.tools[name].approve)))
    if not approvals:
        return ()
    seat = plan.roster.find(wanted := next(iter(approvals)).by)
    if seat not in plan.seats:
        message = (
            f"tool {quoted(name)} needs approval by {quoted(wanted)}; give the graph that seat"
        )
        raise RefusedError(message, "UNKNOWN_APPROVER", tool=name)
    if any(plan.roster.find(it.by) != seat for it in approvals):
        message = f"the config has {quoted(wanted)} approve tool {quoted(name)}; name that seat"
        raise RefusedError(message, "UNKNOWN_APPROVER", tool=name)
    return tuple(Approve(by=seat, when=it.when) for it in approvals)
