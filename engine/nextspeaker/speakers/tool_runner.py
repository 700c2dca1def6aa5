"""Running one stored tool call. Whatever goes wrong is a result, for the model to read."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import NextspeakerError
from nextspeaker.memory.tool_uses import parsed_arguments
from nextspeaker.plan.names import MAX_NAME_LENGTH
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.tools.tool import Tool, ToolError

_MAX_ERROR_LENGTH = 4000


async def run_tool(
    context: TurnContext, tools: Mapping[str, Tool], call: ToolCalled, index: int
) -> StepResult:
    """`index` is the call's place among those of its turn."""
    blank = ToolReturned(speaker=call.speaker, tool=call.tool, call_id=call.call_id, turn=call.turn)
    turn = await context.as_turn(index)
    context.running_code = True
    try:
        name = call.tool if call.tool in tools else "unknown"  # a made-up name stays out of spans
        about = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.call_id}
        with context.services.tracing.span("execute_tool", name, about):
            reply = await _reply_to(call, tools, turn)
        returned = replace(
            blank,
            result=context.services.limits.checked_text("the result", reply.text),
            variables=context.checked_updates(reply.variables),
            next=well_formed(str(reply.next or ""))[: MAX_NAME_LENGTH + 1],
        )
    except (ToolError, NextspeakerError) as error:
        returned = replace(blank, result=well_formed(str(error)[:_MAX_ERROR_LENGTH]), is_error=True)
    return StepResult(lambda decision: decision.add(returned), during_pause=True)


async def _reply_to(call: ToolCalled, tools: Mapping[str, Tool], turn: Turn) -> Reply:
    if (tool := tools.get(call.tool)) is None:
        raise ToolError(
            f"you have no tool {quoted(call.tool)}; yours are: {listed(tools) or 'none'}"
        )
    if (arguments := parsed_arguments(call.arguments)) is None:
        raise ToolError("the arguments are not a JSON object")
    try:
        async with asyncio.timeout(tool.timeout):
            return await tool.run(arguments, turn)
    except TimeoutError:
        raise ToolError(f"no result within {tool.timeout:g} s; it may yet take effect") from None
