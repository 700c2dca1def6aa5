"""Running one stored tool call. Whatever goes wrong is a result, for the model to read."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation import approvals
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.conversation.phases import RunningTools
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import NextspeakerError
from nextspeaker.memory.tool_uses import parsed_arguments
from nextspeaker.plan.names import MAX_NAME_LENGTH
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.tools.tool import Tool, ToolError

_MAX_ERROR_LENGTH = 4000


async def run_tool(
    context: TurnContext, tools: Mapping[str, Tool], call: ToolCalled, phase: RunningTools
) -> StepResult:
    blank = ToolReturned(speaker=call.speaker, tool=call.tool, call_id=call.call_id, turn=call.turn)
    turn, limits = await context.as_turn(phase.returned), context.services.limits
    try:
        tool, arguments = _tool_and_arguments(call, tools)
        if tool.approvals:
            # The guard and the person see the values that the tool will get, however spelt.
            shown = phase.approved or value_as_text(tool.understand(arguments))
            values = json.loads(shown)
            variables = context.state.variables
            if not phase.approved and approvals.is_needed(tool.approvals, values, variables):
                seat = tool.approvals[0].by
                return StepResult(
                    lambda it: approvals.ask(it, seat, call.tool, call.call_id, shown)
                )
            arguments = _that_mean(shown, tool, [arguments, values])
        context.running_code = True
        about = {"gen_ai.tool.name": tool.name, "gen_ai.tool.call.id": call.call_id}
        with context.services.tracing.span("execute_tool", tool.name, about):
            reply = await _within_timeout(tool, arguments, turn)
        returned = replace(
            blank,
            result=limits.checked_text("the result", reply.text),
            variables=context.checked_updates(reply.variables),
            next=well_formed(str(reply.next or ""))[: MAX_NAME_LENGTH + 1],
            attachments=accepted(reply.attachments, limits, tool.name),
        )
    except (ToolError, NextspeakerError) as error:
        returned = replace(blank, result=well_formed(str(error)[:_MAX_ERROR_LENGTH]), is_error=True)
    return StepResult(lambda decision: decision.add(returned), during_pause=True)


def _tool_and_arguments(call: ToolCalled, tools: Mapping[str, Tool]) -> tuple[Tool, dict[str, Any]]:
    if (tool := tools.get(call.tool)) is None:
        raise ToolError(
            f"you have no tool {quoted(call.tool)}; yours are: {listed(tools) or 'none'}"
        )
    if (arguments := parsed_arguments(call.arguments)) is None:
        raise ToolError("the arguments are not a JSON object")
    return tool, arguments


def _that_mean(shown: str, tool: Tool, spellings: list[dict[str, Any]]) -> dict[str, Any]:
    """The model's own spelling may no longer do: a default may be made anew, or have changed."""
    for arguments in spellings:
        with suppress(ToolError):
            if value_as_text(tool.understand(arguments)) == shown:
                return arguments
    raise ToolError("the call no longer means what was approved, so it was not run")


async def _within_timeout(tool: Tool, arguments: dict[str, Any], turn: Turn) -> Reply:
    try:
        async with asyncio.timeout(tool.timeout):
            return await tool.run(arguments, turn)
    except TimeoutError:
        raise ToolError(f"no result within {tool.timeout:g} s; it may yet take effect") from None
