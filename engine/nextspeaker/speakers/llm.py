"""Speakers that are language models."""

from functools import partial
from typing import Any

from nextspeaker.conversation import midturn
from nextspeaker.conversation.events import NO_USAGE, ToolCalled
from nextspeaker.memory.exchange import fitted, portable_call_id, provider_fields
from nextspeaker.memory.prompts import speaker_prompt
from nextspeaker.providers.asker import Target
from nextspeaker.providers.calls import Completion, Request
from nextspeaker.speakers.floor import CannotSpeakError, Floor, Step, turn_taken
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.speakers.summarizer import summarize
from nextspeaker.speakers.tool_runner import run_tool
from nextspeaker.text import byte_size, well_formed


async def speak(floor: Floor) -> Step:
    state, limits = floor.state, floor.resources.limits
    calls = [use for use in floor.history.exchange if isinstance(use, ToolCalled)]
    tools = await floor.resources.toolbox.tools_of(floor.graph, state.speaker)
    # What the model writes along with its calls is the start of its message.
    floor.draft.continue_from(replies := [call.raw for call in calls if call.raw])
    earlier = "".join(replies)
    if state.tool_results < state.tool_calls:
        return await run_tool(floor, tools, calls[state.tool_results])

    summary = ""
    if floor.memory.kind == "summary":
        stored = await floor.history.summary(state, state.speaker)
        if step := await summarize(floor, stored):
            return step
        summary = stored.text
    compose = partial(
        _request,
        floor,
        summary,
        max_reply_bytes=max(limits.message_bytes - byte_size(earlier), 1),
        tools=[tool.definition for tool in tools.values()],
        may_call_tools=len(calls) < limits.tool_calls,
        may_be_empty=bool(earlier.strip()),
    )
    model = floor.graph.models[state.speaker]
    completion, origin = await floor.resources.asker.ask(model, compose, floor.draft)
    usage = completion.usage
    if not completion.tool_calls:
        return turn_taken(*floor.draft.finish(truncated=completion.truncated, usage=usage))

    if len(calls) + len(completion.tool_calls) > (most := limits.tool_calls):
        detail = f"the model asked for more tools in one turn than input_limits.tool_calls ({most})"
        raise CannotSpeakError(detail, usage)
    floor.draft.end_reply()
    return Step(partial(midturn.record, bodies=_recorded(floor, completion, calls, origin)))


async def _request(floor: Floor, summary: str, target: Target, **keys: Any) -> Request:
    state, history = floor.state, floor.history
    floor.draft.expect_reasoning(bool(target.model.starts_in_reasoning))
    limit = target.prompt_tokens
    prompt = partial(
        speaker_prompt,
        floor.graph,
        state,
        task=history.task,
        summary=summary,
        exchange=history.exchange if limit is None else fitted(history.exchange, limit // 2),
        origin=target.origin,
    )
    recall = partial(history.recall, state.speaker, floor.memory)
    return await fitted_request(target, recall, prompt, **keys)


def _recorded(
    floor: Floor, completion: Completion, earlier: list[ToolCalled], origin: str
) -> list[ToolCalled]:
    ids, recorded = {call.call_id for call in earlier}, list[ToolCalled]()
    for call in completion.tool_calls:
        call_id = well_formed(call.id)
        if not call_id or call_id in ids:
            call_id = portable_call_id(floor.state.id, floor.turn, len(ids))
        ids.add(call_id)
        first = not recorded
        recorded.append(
            ToolCalled(
                speaker=floor.state.speaker,
                tool=well_formed(call.name),
                call_id=call_id,
                arguments=well_formed(call.arguments),
                turn=floor.turn,
                round=earlier[-1].round + 1 if earlier else 1,
                raw=completion.text if first else "",
                provider_fields=provider_fields(
                    origin, completion.extras if first else {}, call.extras
                ),
                usage=completion.usage if first else NO_USAGE,
            )
        )
    return recorded
