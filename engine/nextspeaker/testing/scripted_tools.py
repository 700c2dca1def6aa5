"""One speaker's tools, with a case's `results` in the place of some."""

from typing import Any

from msgspec import structs

from nextspeaker.authoring.compiled import Bindings
from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.suggestions import listed, suggest
from nextspeaker.base.text import quoted
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Plan, ToolSource
from nextspeaker.testing.cast import SEPARATOR, Part
from nextspeaker.testing.script import Script
from nextspeaker.tools.names import plain_name
from nextspeaker.tools.tool import Tool, ToolError
from nextspeaker.tools.toolbox import Toolbox, ToolEntry

_ANY_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": True}


class ScriptedTools:
    """A stand-in keeps its tool's approval, and where that is known, its signature."""

    def __init__(self, real: Toolbox, script: Script, part: Part) -> None:
        self._real = real
        self._script = script
        self._is_live = script.live and not script.speaks_for(part)
        self._called = script.tools_called_by(part)

    async def tools_of(self, plan: Plan, bindings: Bindings, speaker: str) -> dict[str, Tool]:
        names = dict.fromkeys(plan.speakers[speaker].tools)
        entries = [self._real.entry(plan, bindings, name) for name in names]
        stand_ins = {
            entry.name: self._stand_in(entry.name, entry, await self._described(entry, bindings))
            for entry in entries
            if entry.name in self._script.results and not entry.source.mcp
        }
        stood_in_for = set(stand_ins)
        for key in self._script.results:
            if server := _server_of(key, entries):
                tool = self._stand_in(key, server, None)
                stand_ins[tool.name] = tool
                stood_in_for.add(server.name)
        # A server is asked what it has only if the speaker may call something else of it.
        wants_more = (
            self._called - stand_ins.keys() - {it.name for it in entries if not it.source.mcp}
        )
        real = [
            it.name
            for it in entries
            if (it.source.mcp and wants_more)
            or (it.name not in stood_in_for and (self._is_live or it.name in self._called))
        ]
        tools = await self._real.tools_named(plan, bindings, real) | stand_ins
        # An MCP tool's name cannot be checked when the file is read.
        declared = {name for one in self._script.cast.plans.values() for name in one.tools}
        for name in sorted(wants_more - tools.keys() - declared):
            message = f"{quoted(speaker)} has no tool {quoted(name)}; {suggest(name, tools)}"
            self._script.fail(self._script.case.line("says", speaker), message)
        return tools

    async def _described(self, entry: ToolEntry, bindings: Bindings) -> Tool | None:
        if http := entry.source.http:  # it is never called, so it needs no key
            keyless = structs.replace(entry.source, http=structs.replace(http, api_key_env=""))
            entry = entry._replace(source=keyless)
        try:
            [tool] = await self._real.tools_in(entry, bindings)
        except RefusedError:
            if self._is_live:
                raise
            return None  # its code is not here, or not yet written
        return tool

    def _stand_in(self, key: str, entry: ToolEntry, tool: Tool | None) -> Tool:
        script = self._script

        def understand(arguments: dict[str, Any]) -> dict[str, Any]:
            try:
                return tool.understand(arguments) if tool else arguments
            except ToolError:
                if (results := script.results[key]) and results[0].error is not None:
                    script.take_result(key)  # it is the error that the case foresaw
                raise

        async def run(arguments: dict[str, Any], turn: Turn) -> Reply:
            understand(arguments)
            if (result := script.take_result(key)) is None:
                raise ToolError("the case has no result for this call")
            if result.error is not None:
                raise ToolError(result.error)
            text = result.text if result.data is None else value_as_text(result.data)
            return Reply(text, next=result.next, variables=result.variables)

        return Tool(
            name=key.removeprefix(entry.name + SEPARATOR),
            description=tool.description if tool else entry.source.description,
            parameters=tool.parameters if tool else _ANY_ARGUMENTS,
            timeout=entry.source.timeout,
            run=run,
            understand=understand,
            approvals=entry.approvals,
        )


def _server_of(key: str, entries: list[ToolEntry]) -> ToolEntry | None:
    """The MCP server whose tool a key of `results` names, if it is not another kind of tool."""
    if named := next((it for it in entries if it.name == key.partition(SEPARATOR)[0]), None):
        return named if named.source.mcp else None
    servers = [it for it in entries if _may_have(it.source, key) and SEPARATOR not in key]
    if len({it.approvals for it in servers}) > 1:
        message = (
            f"{quoted(key)} may be a tool of {listed(it.name for it in servers)}, whose approvals "
            f"differ; in `results`, write it as {servers[0].name}{SEPARATOR}{key}"
        )
        raise RefusedError(message, "UNKNOWN_TOOL")
    return next(iter(servers), None)


def _may_have(source: ToolSource, tool: str) -> bool:
    return source.mcp is not None and tool in map(plain_name, source.mcp.only or [tool])
