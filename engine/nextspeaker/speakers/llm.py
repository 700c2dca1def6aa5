"""Speakers that are language models."""

from nextspeaker.conversation.events import PauseReason
from nextspeaker.memory.prompts import speaker_prompt
from nextspeaker.providers.calls import ModelCallError, Request
from nextspeaker.speakers.floor import CannotSpeakError, Floor, Said


async def speak(floor: Floor) -> Said:
    request = Request(
        model=floor.graph.models[floor.state.speaker],
        messages=speaker_prompt(floor.graph, floor.state, floor.task, floor.messages),
        max_reply_bytes=floor.resources.limits.message_bytes,
    )
    try:
        completion = await floor.resources.providers.complete(request, floor.draft)
    except ModelCallError as error:
        reason = PauseReason.PROVIDER_UNAVAILABLE if error.outage else PauseReason.SPEAKER_FAILED
        raise CannotSpeakError(reason, str(error), error.usage) from None
    return floor.draft.finish(truncated=completion.truncated, usage=completion.usage)
