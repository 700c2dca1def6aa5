"""Speakers that are language models."""

from functools import partial

from nextspeaker.conversation import tool_use
from nextspeaker.conversation.events import NO_USAGE, ToolCalled
from nextspeaker.memory.exchange import portable_call_id, provider_fields
from nextspeaker.memory.prompts import speaker_prompt
from nextspeaker.providers.calls import Completion, ModelCallError, Request
from nextspeaker.speakers.floor import CannotSpeakError, Floor, Step, turn_taken
from nextspeaker.speakers.tool_runner import run_tool
from nextspeaker.text import byte_size, well_formed


async def speak(floor: Floor) -> Step:
    state, resources = floor.state, floor.resources
    calls = [it for it in floor.history.exchange(floor.turn) if isinstance(it, ToolCalled)]
    tools = await resources.toolbox.tools_of(floor.graph, state.speaker)
    # What the model writes along with its calls is the start of its message.
    earlier = "".join(call.raw + _between_replies(floor) for call in calls if call.raw)
    floor.draft.continue_from(earlier)
    if state.tool_results < state.tool_calls:
        return await run_tool(floor, tools, calls[state.tool_results])

    model, history = floor.graph.models[state.speaker], floor.history
    origin = resources.providers.origin(model)
    request = Request(
        model=model,
        messages=speaker_prompt(
            floor.graph, state, history.task, history.messages, history.exchanges, origin
        ),
        max_reply_bytes=max(resources.limits.message_bytes - byte_size(earlier), 1),
        tools=[tool.definition for tool in tools.values()],
        may_call_tools=len(calls) < resources.limits.tool_calls,
        may_be_empty=bool(earlier.strip()),
    )
    try:
        completion = await resources.providers.complete(request, floor.draft)
    except ModelCallError as error:
        raise CannotSpeakError(str(error), error.usage, outage=error.outage) from None
    if not completion.tool_calls:
        return turn_taken(
            *floor.draft.finish(truncated=completion.truncated, usage=completion.usage)
        )

    if len(calls) + len(completion.tool_calls) > (most := resources.limits.tool_calls):
        detail = f"the model asked for more tools in one turn than input_limits.tool_calls ({most})"
        raise CannotSpeakError(detail, completion.usage)
    floor.draft.end_part(_between_replies(floor) if completion.text else "")
    return Step(partial(tool_use.request, calls=_recorded(floor, completion, calls, origin)))


def _between_replies(floor: Floor) -> str:
    reopens = floor.graph.models[floor.state.speaker].starts_in_reasoning
    return "\n\n<think>" if reopens else "\n\n"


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
