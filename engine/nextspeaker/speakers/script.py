"""Speakers that read from a list."""

from nextspeaker.speakers.context import StepResult, TurnContext, turn_taken


async def speak(context: TurnContext) -> StepResult:
    state, replies = context.state, context.speaker.replies
    used = state.visits.get(state.speaker, 0) - (state.opener == state.speaker)
    context.draft.write(replies[min(used, len(replies) - 1)])
    return turn_taken(*context.draft.finish())
