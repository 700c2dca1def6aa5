"""Speakers that read from a list."""

from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.typed_reply import read_written


async def speak(context: TurnContext) -> StepResult:
    state, replies = context.state, context.speaker.replies
    used = state.visits.get(state.speaker, 0) - (state.opener == state.speaker)
    context.draft.write(replies[min(used, len(replies) - 1)])
    reading = read_written(context) if context.speaker.output else context.draft.finish()
    return context.record_turn(*await reading)
