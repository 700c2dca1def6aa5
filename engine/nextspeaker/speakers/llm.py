"""Speakers that are language models."""

from functools import partial

from msgspec.structs import replace

from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation.events import ToolCalled
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.phases import RunningTools
from nextspeaker.conversation.routing import as_hint
from nextspeaker.conversation.values import NO_USAGE
from nextspeaker.memory.tool_uses import portable_call_id, provider_fields
from nextspeaker.providers.calls import Completion
from nextspeaker.replies.reader import without_reasoning
from nextspeaker.speakers import tool_loop
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext
from nextspeaker.speakers.llm_request import calls_so_far, is_going_round, request_for
from nextspeaker.speakers.sent_requests import sent_by
from nextspeaker.speakers.summarizer import summarize
from nextspeaker.speakers.tool_runner import run_tools, withdraw_calls
from nextspeaker.speakers.typed_reply import take_or_reject
from nextspeaker.tools.tool import Tool


async def run_next_tools(context: TurnContext, phase: RunningTools) -> StepResult:
    if phase.interrupted:
        return withdraw_calls(context)
    tools, calls = await _resume_turn(context)
    return await run_tools(context, tools, calls, phase)


async def speak(context: TurnContext) -> StepResult:
    state, limits = context.state, context.services.limits
    tools, calls = await _resume_turn(context)
    if named := tool_loop.named_next(context.unfinished.tool_uses):
        message, _ = await context.draft.finish()
        return context.record_turn(message, as_hint(context.plan, named))
    summary = ""
    if context.memory.kind == "summary":
        stored = await context.history.summary(state, state.speaker)
        if step := await summarize(context, stored):
            return step
        summary = stored.text
    compose, is_stuck = partial(request_for, context, summary, tools), is_going_round(context)
    completion, origin = await context.services.model_caller.ask(
        context.speaker.models, compose, context.draft, context.meter
    )
    calls_again = is_stuck and completion.tool_calls
    if calls_again and not await without_stalling(without_reasoning, completion.text):
        tool = quoted(calls[-1].tool)
        raise CannotSpeakError(f"the model kept calling {tool} for the same result, even when told")
    if is_stuck or context.unfinished.rejected or not completion.tool_calls:
        if context.speaker.output:
            return await take_or_reject(context, completion)
        usage = context.meter.usage
        message, hint = await context.draft.finish(truncated=completion.truncated, usage=usage)
        return context.record_turn(
            replace(message, warning=context.warning, sent=sent_by(context)), hint
        )

    if len(calls) + len(completion.tool_calls) > (most := limits.tool_calls):
        detail = f"the model asked for more tools in one turn than input_limits.tool_calls ({most})"
        raise CannotSpeakError(detail)
    await context.draft.end_reply()
    return StepResult(
        partial(record_within_turn, bodies=_recorded(context, completion, calls, origin))
    )


async def _resume_turn(context: TurnContext) -> tuple[dict[str, Tool], list[ToolCalled]]:
    """The speaker's tools, and the calls that this turn has made so far."""
    calls = calls_so_far(context)
    tools = await context.services.tools_of(context.plan, context.bindings, context.state.speaker)
    # What the model writes along with its calls is the start of its message.
    await context.draft.continue_from([call.raw for call in calls if call.raw])
    return tools, calls


def _recorded(
    context: TurnContext, completion: Completion, earlier: list[ToolCalled], origin: str
) -> list[ToolCalled]:
    ids, recorded = {call.call_id for call in earlier}, list[ToolCalled]()
    for call in completion.tool_calls:
        call_id = well_formed(call.id)
        if not call_id or call_id in ids:
            call_id = portable_call_id(context.state.id, *context.turn_key, len(ids))
        ids.add(call_id)
        first = not recorded
        recorded.append(
            ToolCalled(
                speaker=context.state.speaker,
                tool=well_formed(call.name),
                call_id=call_id,
                arguments=well_formed(call.arguments),
                turn=context.turn,
                round=earlier[-1].round + 1 if earlier else 1,
                raw=completion.text if first else "",
                provider_fields=provider_fields(
                    origin, completion.extras if first else {}, call.extras
                ),
                usage=context.meter.usage if first else NO_USAGE,
                sent=sent_by(context) if first else "",
            )
        )
    return recorded
