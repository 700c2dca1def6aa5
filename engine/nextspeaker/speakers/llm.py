"""Speakers that are language models."""

from functools import partial
from typing import Any

from nextspeaker.base.text import byte_size, well_formed
from nextspeaker.conversation.events import NO_USAGE, ToolCalled
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.memory.prompts import speaker_prompt
from nextspeaker.memory.tool_uses import fitted, portable_call_id, provider_fields
from nextspeaker.providers.calls import Completion, ModelRequest
from nextspeaker.providers.model_caller import Target
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext, record_turn
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.speakers.summarizer import summarize
from nextspeaker.speakers.tool_runner import run_tool
from nextspeaker.tools.tool import Tool


async def run_next_tool(context: TurnContext, returned: int) -> StepResult:
    tools, calls = await _resume_turn(context)
    return await run_tool(context, tools, calls[returned], returned)


async def speak(context: TurnContext) -> StepResult:
    state, limits = context.state, context.services.limits
    tools, calls = await _resume_turn(context)
    earlier = "".join(call.raw for call in calls)
    summary = ""
    if context.memory.kind == "summary":
        stored = await context.history.summary(state, state.speaker)
        if step := await summarize(context, stored):
            return step
        summary = stored.text
    compose = partial(
        _request,
        context,
        summary,
        max_reply_bytes=max(limits.message_bytes - byte_size(earlier), 1),
        tools=[tool.definition for tool in tools.values()],
        may_call_tools=len(calls) < limits.tool_calls,
        may_be_empty=bool(earlier.strip()),
    )
    completion, origin = await context.services.model_caller.ask(
        context.speaker.models, compose, context.draft
    )
    usage = completion.usage
    if not completion.tool_calls:
        return record_turn(*context.draft.finish(truncated=completion.truncated, usage=usage))

    if len(calls) + len(completion.tool_calls) > (most := limits.tool_calls):
        detail = f"the model asked for more tools in one turn than input_limits.tool_calls ({most})"
        raise CannotSpeakError(detail, usage)
    context.draft.end_reply()
    return StepResult(
        partial(record_within_turn, bodies=_recorded(context, completion, calls, origin))
    )


async def _resume_turn(context: TurnContext) -> tuple[dict[str, Tool], list[ToolCalled]]:
    """The speaker's tools, and the calls that this turn has made so far."""
    toolbox, speaker = context.services.toolbox, context.state.speaker
    calls = [use for use in context.history.tool_uses if isinstance(use, ToolCalled)]
    tools = await toolbox.tools_of(context.plan, context.bindings, speaker)
    # What the model writes along with its calls is the start of its message.
    context.draft.continue_from([call.raw for call in calls if call.raw])
    return tools, calls


async def _request(context: TurnContext, summary: str, target: Target, **keys: Any) -> ModelRequest:
    state, history = context.state, context.history
    context.draft.expect_reasoning(target.model.starts_in_reasoning)
    limit = target.prompt_tokens
    prompt = partial(
        speaker_prompt,
        context.plan,
        state,
        task=history.task,
        summary=summary,
        tool_uses=history.tool_uses if limit is None else fitted(history.tool_uses, limit // 2),
        origin=target.origin,
    )
    window_within = partial(history.window, state.speaker, context.memory)
    return await fitted_request(target, window_within, prompt, **keys)


def _recorded(
    context: TurnContext, completion: Completion, earlier: list[ToolCalled], origin: str
) -> list[ToolCalled]:
    ids, recorded = {call.call_id for call in earlier}, list[ToolCalled]()
    for call in completion.tool_calls:
        call_id = well_formed(call.id)
        if not call_id or call_id in ids:
            call_id = portable_call_id(context.state.id, context.turn, len(ids))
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
                usage=completion.usage if first else NO_USAGE,
            )
        )
    return recorded
