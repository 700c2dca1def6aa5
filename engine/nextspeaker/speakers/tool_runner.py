"""Running one stored tool call. Whatever goes wrong is a result, for the model to read."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.documents.report import listed
from nextspeaker.errors import NextspeakerError
from nextspeaker.memory.exchange import parsed_arguments
from nextspeaker.speakers.floor import Floor, Step
from nextspeaker.text import quoted, well_formed
from nextspeaker.tools.tool import Tool, ToolError
from nextspeaker.turn import Reply, Turn

_MAX_ERROR_LENGTH = 4000


async def run_tool(floor: Floor, tools: Mapping[str, Tool], call: ToolCalled) -> Step:
    blank = ToolReturned(speaker=call.speaker, tool=call.tool, call_id=call.call_id, turn=call.turn)
    view = await floor.view(floor.state.tool_results)
    floor.running_code = True
    try:
        name = call.tool if call.tool in tools else "unknown"  # or it is just the model's text
        about = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.call_id}
        with floor.resources.tracing.span("execute_tool", name, about):
            reply = await _reply_to(call, tools, view)
        returned = replace(
            blank,
            result=floor.resources.limits.checked_text("the result", reply.text),
            variables=floor.checked_updates(reply.variables),
        )
    except (ToolError, NextspeakerError) as error:
        returned = replace(blank, result=well_formed(str(error)[:_MAX_ERROR_LENGTH]), is_error=True)
    return Step(lambda decision: decision.add(returned), during_pause=True)


async def _reply_to(call: ToolCalled, tools: Mapping[str, Tool], view: Turn) -> Reply:
    if (tool := tools.get(call.tool)) is None:
        raise ToolError(
            f"you have no tool {quoted(call.tool)}; yours are: {listed(tools) or 'none'}"
        )
    if (arguments := parsed_arguments(call.arguments)) is None:
        raise ToolError("the arguments are not a JSON object")
    try:
        async with asyncio.timeout(tool.timeout):
            return await tool.run(arguments, view)
    except TimeoutError:
        raise ToolError(f"no result within {tool.timeout:g} s; it may yet take effect") from None
