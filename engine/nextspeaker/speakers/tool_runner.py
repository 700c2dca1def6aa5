"""Running stored tool calls. Whatever goes wrong is a result, for the model to read."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation import approvals, routing
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.conversation.phases import RunningTools, Speaking
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import NextspeakerError
from nextspeaker.memory.tool_uses import parsed_arguments
from nextspeaker.plan.names import MAX_NAME_LENGTH
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.tools.tool import Tool, ToolError, time_limit

NO_SUCH_TOOL = "you have no tool"
_MAX_ERROR_LENGTH = 4000
WITHDRAWN = "You were interrupted before this call gave a result."


class _Ready(NamedTuple):
    tool: Tool
    arguments: dict[str, Any]


class _Held(NamedTuple):
    """A call that needs the approval of `seat`, who is shown these arguments."""

    seat: str
    shown: str


async def run_tools(
    context: TurnContext,
    tools: Mapping[str, Tool],
    calls: Sequence[ToolCalled],
    phase: RunningTools,
) -> StepResult:
    """The next call; with `parallel_tools`, all up to the first that must wait for an approval."""
    runs: list[Callable[[], Awaitable[ToolReturned]]] = []
    last = phase.called if context.speaker.parallel_tools else phase.returned + 1
    for place, call in enumerate(calls[phase.returned : last], phase.returned):
        if runs and context.speaker.sets and (tool := tools.get(call.tool)) and tool.approvals:
            break  # whether it needs an approval may depend on what the earlier ones set
        approved = None if runs else phase.approved
        checked = await without_stalling(_checked, context, tools, call, approved)
        if isinstance(checked, _Held):
            if runs:
                break
            return StepResult(partial(_ask, call=call, held=checked))
        runs.append(partial(_run, context, call, checked, await context.as_turn(place)))
    context.running_code = True
    if len(runs) == 1:
        results = [await runs[0]()]
    else:
        results = await asyncio.gather(*(run() for run in runs))
    return StepResult(partial(_record, results=results, calls=calls), during_pause=True)


def withdraw_calls(context: TurnContext) -> StepResult:
    calls = [it for it in context.unfinished.interrupted_uses if isinstance(it, ToolCalled)]
    return StepResult(partial(_record, results=[], calls=calls), during_pause=True)


def _ask(decision: Decision, call: ToolCalled, held: _Held) -> None:
    phase = decision.state.phase
    if isinstance(phase, RunningTools) and not phase.interrupted:
        approvals.ask(decision, held.seat, call.tool, call.call_id, held.shown)


def _record(
    decision: Decision, results: Sequence[ToolReturned], calls: Sequence[ToolCalled]
) -> None:
    for result in results:
        decision.add(result)
    if isinstance(phase := decision.state.phase, RunningTools) and phase.interrupted:
        for call in calls[phase.returned :]:
            decision.add(_failed(call, WITHDRAWN))
    if isinstance(decision.state.phase, Speaking):
        routing.wait_if_human(decision)  # it may have been taken over while its tools ran


def _checked(
    context: TurnContext, tools: Mapping[str, Tool], call: ToolCalled, approved: str | None
) -> _Ready | _Held | ToolReturned:
    try:
        tool, arguments = _tool_and_arguments(call, tools)
        if tool.approvals:
            # The guard and the person see the values that the tool will get, however spelt.
            shown = approved or value_as_text(tool.understand(arguments))
            values = json.loads(shown)
            needs = partial(approvals.is_needed, tool.approvals, values)
            if not approved and any(map(needs, (context.state.variables, context.all_variables))):
                return _Held(tool.approvals[0].by, shown)
            arguments = _that_mean(shown, tool, [arguments, values])
    except (ToolError, NextspeakerError) as error:
        return _failed(call, error)
    return _Ready(tool, arguments)


async def _run(
    context: TurnContext, call: ToolCalled, checked: _Ready | ToolReturned, turn: Turn
) -> ToolReturned:
    if isinstance(checked, ToolReturned):
        return checked
    (tool, arguments), limits = checked, context.services.limits
    try:
        about = {"gen_ai.tool.name": tool.name, "gen_ai.tool.call.id": call.call_id}
        with context.services.tracing.span("execute_tool", tool.name, about):
            reply = await _within_timeout(tool, arguments, turn)
        return replace(
            _result_of(call),
            result=limits.checked_text("the result", reply.text),
            variables=context.checked_updates(reply.variables),
            next=well_formed(str(reply.next or ""))[: MAX_NAME_LENGTH + 1],
            attachments=accepted(reply.attachments, limits, tool.name),
        )
    except (ToolError, NextspeakerError) as error:
        return _failed(call, error)


def _result_of(call: ToolCalled) -> ToolReturned:
    return ToolReturned(speaker=call.speaker, tool=call.tool, call_id=call.call_id, turn=call.turn)


def _failed(call: ToolCalled, cause: object) -> ToolReturned:
    result = well_formed(str(cause)[:_MAX_ERROR_LENGTH])
    return replace(_result_of(call), result=result, is_error=True)


def _tool_and_arguments(call: ToolCalled, tools: Mapping[str, Tool]) -> tuple[Tool, dict[str, Any]]:
    if (tool := tools.get(call.tool)) is None:
        raise ToolError(f"{NO_SUCH_TOOL} {quoted(call.tool)}; yours are: {listed(tools) or 'none'}")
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
    async with nullcontext() if tool.keeps_time else time_limit(tool.timeout):
        return await tool.run(arguments, turn)
